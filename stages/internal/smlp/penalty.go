package smlp

// A Penalty names an information criterion.
type Penalty string

// The penalties.
const (
	AIC Penalty = "aic"
	BIC Penalty = "bic"
	// EBIC adds to BIC a price for each feature in use, since the best of many idle ones looks useful by
	// chance (after Chen and Chen, "Extended Bayesian information criteria for model selection with large model spaces").
	// It also raises the price of weights once they are many beside the rows.
	EBIC Penalty = "ebic"
	// Lean ranks candidates for a check by either AIC or BIC. It goes by BIC among the
	// moves that lower both. Failing those, it goes by AIC if any move lowers that.
	Lean Penalty = "auto"
)

// prices are the log-likelihood that each weight, and each feature in use, must be worth.
type prices struct {
	weight, input float64
	// rows, if set, makes weights dearer as their number nears it, as in Hurvich and Tsai's corrected AIC.
	// Without that a model of numbers gains without bound by passing through every row.
	rows float64
}

func (penalty Penalty) prices(rows float64, s Shape) prices {
	switch penalty {
	case AIC:
		return prices{weight: 1}
	case EBIC:
		return prices{log(rows) / 2, log(float64(s.Features)) / 2, rows * float64(s.freedom())}
	case Lean:
		return prices{weight: max(1, log(rows)/2)}
	}
	return prices{weight: log(rows) / 2}
}

func (c prices) ofWeights(count int) float64 {
	price := c.weight * float64(count)
	if c.rows > 0 {
		price *= c.rows / max(c.rows-float64(count), 0.5)
	}
	return price
}

func (c prices) of(p *Perceptron) float64 {
	return c.ofWeights(p.Parameters()) + c.input*float64(p.Inputs())
}

// A tariff prices the single links of one model.
type tariff struct {
	model         *Perceptron
	uses          []int
	weight, input float64
}

func (c prices) tariff(p *Perceptron) tariff {
	count := p.Parameters()
	return tariff{p, p.Uses(), c.ofWeights(count) - c.ofWeights(count-1), c.input}
}

// of is what a link costs, or would cost.
func (t tariff) of(at int) float64 {
	feature := t.model.Locate(at).Feature
	if feature != None && (t.uses[feature] == 0 || t.uses[feature] == 1 && t.model.Links[at].Exists()) {
		return t.weight + t.input
	}
	return t.weight
}

// ofNew is what a connection from a feature to a new unit would cost.
func (t tariff) ofNew(feature int) float64 {
	if t.uses[feature] == 0 {
		return t.weight + t.input
	}
	return t.weight
}
