package report

// trials shows how tuning went.
type trials struct{ *draft }

func (trials) needs() []string { return nil }

func (s trials) add() error {
	if t := s.tournament(); t != nil {
		s.tuned, s.section.Answers = true, t.answers()
		s.section.Add(t.blocks()...)
	}
	return nil
}
