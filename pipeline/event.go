package pipeline

import "sync"

// An EventType is a sort of event.
type EventType int

// The events of a node, in the order in which they come. Each node is Planned and then Ended; a loop's are planned a round at a time.
const (
	Planned EventType = iota
	Started
	Progressed
	Ended
	// Replanned says that a stored part proved damaged, and that all nodes will be planned again.
	Replanned
	// Warned tells in Detail of trouble that the run has got round. It has no Step.
	Warned
)

// An Event tells of a run as it goes.
type Event struct {
	Type EventType
	Step *Step
	// Share and Detail come with Progressed.
	Share  float64
	Detail string
}

// A mailbox carries work from any goroutine to the one that coordinates a run. Posting never blocks.
type mailbox struct {
	mu     sync.Mutex
	posted []func()
	signal chan struct{}
}

func (m *mailbox) post(work func()) {
	m.mu.Lock()
	m.posted = append(m.posted, work)
	m.mu.Unlock()
	select {
	case m.signal <- struct{}{}:
	default:
	}
}

func (m *mailbox) drain() {
	m.mu.Lock()
	posted := m.posted
	m.posted = nil
	m.mu.Unlock()
	for _, work := range posted {
		work()
	}
}

// reporter passes the news of a step's task to the coordinator.
type reporter struct {
	coordinator *coordinator
	step        *Step
}

func (r reporter) Started() {
	r.coordinator.mail.post(func() { r.coordinator.emit(Event{Type: Started, Step: r.step}) })
}

func (r reporter) Progress(share float64, detail string) {
	r.coordinator.mail.post(func() { r.coordinator.emit(Event{Progressed, r.step, share, detail}) })
}

func (r reporter) Finished(outcome Outcome, stored func()) {
	r.coordinator.mail.post(func() { r.coordinator.finished(r.step, outcome, stored) })
}
