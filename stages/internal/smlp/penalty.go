package smlp

// A Penalty names an information criterion.
type Penalty string

// The penalties.
const (
	AIC Penalty = "aic"
	BIC Penalty = "bic"
	// EBIC adds to BIC a price for each column in use, since the best of many idle ones looks useful by
	// chance (after Chen and Chen, "Extended Bayesian information criteria for model selection with large model spaces").
	// For ordinary units it also raises the price of weights once they are many beside the rows.
	EBIC Penalty = "ebic"
	// Lean ranks candidates for a check by either AIC or BIC. It goes by BIC among the
	// moves that lower both. Failing those, it goes by AIC if any move lowers that.
	Lean Penalty = "auto"
)

// prices are the log-likelihood that each weight, and each column in use, must be worth.
type prices struct {
	weight, column float64
	columnOf       []int // each feature
	// rows, if set, makes weights dearer as their number nears it, as in Hurvich and Tsai's corrected AIC.
	// Without that a model of numbers gains without bound by passing through every row.
	rows float64
}

func (penalty Penalty) prices(d *Data, s Shape) prices {
	c := prices{weight: log(d.Rows) / 2, columnOf: d.Column}
	switch penalty {
	case AIC:
		c.weight = 1
	case Lean:
		c.weight = max(1, c.weight)
	case EBIC:
		c.column = log(float64(s.Features))
		if s.Form != Stochastic {
			c.rows = d.Rows * float64(s.freedom())
		}
	}
	return c
}

func (c prices) ofWeights(count int) float64 {
	price := c.weight * float64(count)
	if c.rows > 0 {
		price *= c.rows / max(c.rows-float64(count), 0.5)
	}
	return price
}

// uses counts the connections from each column.
func (c prices) uses(p *Perceptron) []int {
	uses := make([]int, p.Features)
	for feature, count := range p.Uses() {
		uses[c.columnOf[feature]] += count
	}
	return uses
}

func (c prices) of(p *Perceptron) float64 {
	total := c.ofWeights(p.Parameters())
	if c.column == 0 {
		return total
	}
	used := 0
	for _, count := range c.uses(p) {
		used += min(count, 1)
	}
	return total + c.column*float64(used)
}

// A tariff prices the single links of one model.
type tariff struct {
	prices
	model *Perceptron
	uses  []int
}

func (c prices) tariff(p *Perceptron) tariff {
	count := p.Parameters()
	c.weight = c.ofWeights(count) - c.ofWeights(count-1)
	return tariff{c, p, c.uses(p)}
}

// of is what a link costs, or would cost.
func (t tariff) of(at int) float64 {
	feature := t.model.Locate(at).Feature
	switch {
	case feature == None:
		return t.weight
	case t.model.Links[at].Exists() && t.uses[t.columnOf[feature]] == 1:
		return t.weight + t.column
	}
	return t.ofNew(feature)
}

// ofNew is what one more connection from a feature would cost.
func (t tariff) ofNew(feature int) float64 {
	if t.uses[t.columnOf[feature]] == 0 {
		return t.weight + t.column
	}
	return t.weight
}

// take counts an absent link as made.
func (t tariff) take(at int) {
	if feature := t.model.Locate(at).Feature; feature != None {
		t.uses[t.columnOf[feature]]++
	}
}
