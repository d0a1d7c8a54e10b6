package slurm

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

// A pool is a queue of tickets with the jobs that serve it.
type pool struct {
	request
	dir     poolDir
	name    string // of its jobs
	jobs    map[string]*job
	tickets map[string]*ticket // queued or taken

	// arrayLimit is the largest array that Slurm is not known to refuse.
	arrayLimit int
	// duds are the arrays with a job that failed with no ticket to blame, since the pool's last result.
	duds    map[string]bool
	lastDud *job

	// queued is the length of the queue at the last survey.
	queued int
	// needed is when the pool last had a ticket that no job had taken.
	needed time.Time
	// short and unserved are since when it has wanted more jobs, and has had tickets but no job running.
	short, unserved time.Time
	// sbatch last failed at refused, and is not called again for backoff.
	refused time.Time
	backoff time.Duration
	// shutOut is since when a full quota has refused the pool, though the user had no job.
	shutOut time.Time

	// listed are the jobs that squeue has ever shown.
	listed map[string]bool
	// unnumbered says that sbatch has taken an array without giving its number, which squeue is yet to show.
	unnumbered bool
	// strays says that the pool may have jobs that are not among its jobs.
	strays bool
}

// A job is one element of an array that has not been seen to end.
type job struct {
	status
	id string
	// since is when squeue first gave the status.
	since time.Time
	// started says that its worker has run, and leaving that it will take no more tickets.
	started, leaving bool
	held             []string
	// changed is when held last did, and age is how long before the last look that was.
	changed time.Time
	age     time.Duration
}

// largestArray fits Slurm's default MaxArraySize.
const largestArray = 1000

var unsafeInName = regexp.MustCompile(`[^\w-]+`)

func newPool(dir poolDir, r request) *pool {
	// The name holds the path, so that a copy of a project does not take the original's jobs for its own.
	recipe := filepath.Base(string(dir.session()))
	place, _ := filepath.EvalSymlinks(string(dir))
	name := "ngpipe-" + unsafeInName.ReplaceAllString(recipe[:len(recipe)-len(filepath.Ext(recipe))], "_") + "-" + cache.HashOf([]byte(place)).String()[:10]
	return &pool{
		request: r, dir: dir, name: name, jobs: map[string]*job{}, tickets: map[string]*ticket{},
		arrayLimit: largestArray, duds: map[string]bool{}, listed: map[string]bool{}, needed: time.Now(),
	}
}

func (s session) createPool(r request) (*pool, error) {
	dir := s.pool(newID())
	err := cmp.Or(
		errors.Join(os.MkdirAll(dir.queued(""), 0o777), os.MkdirAll(dir.taken("", ""), 0o777)),
		os.WriteFile(dir.script(), []byte(jobScript), 0o666),
		write(s.store(), dir.request(), r))
	return newPool(dir, r), err
}

// job returns the job of that id, which is new if an earlier coordinator submitted it.
func (p *pool) job(id string) *job {
	if p.jobs[id] == nil {
		p.jobs[id] = &job{id: id}
	}
	return p.jobs[id]
}

// look notes which tickets a job holds, and whether its worker has come or gone.
func (p *pool) look(j *job) {
	held, there := list(p.dir.taken(j.id, ""))
	if slices.Sort(held); held == nil || !slices.Equal(held, j.held) {
		j.held, j.changed = held, time.Now()
	}
	j.age = time.Since(j.changed)
	j.leaving, j.started = j.leaving || j.started && !there, j.started || there
}

func (p *pool) count(matches func(*job) bool) (count int) {
	for _, j := range p.jobs {
		if matches(j) {
			count++
		}
	}
	return count
}

func (j *job) serving() bool { return !j.leaving }
func (j *job) working() bool { return j.started && !j.leaving }
func (j *job) waiting() bool { return !j.started && !j.leaving }

// A tally sums the times of a stage's finished tasks.
type tally struct {
	tasks   int
	seconds float64
}

const (
	// jobCost is the seconds of waiting that one more job must save.
	jobCost = 0.25
	// Until a task of a stage has finished, up to guessedTasks of them are taken to need guessedSeconds each.
	guessedTasks, guessedSeconds = 256, 0.25
)

// wanted is how many jobs the pool should have. With W seconds of work left, n jobs take W/n, and
// W/n + n·jobCost is least at n = √(W/jobCost). So many short tasks get few jobs, and long ones a job each.
func (p *pool) wanted(tallies map[string]tally) int {
	most := (len(p.tickets) + p.Slots - 1) / p.Slots
	if p.Alone {
		return most
	}
	work, guessed := 0.0, 0
	for _, t := range p.tickets {
		if done := tallies[t.task.Stage]; done.tasks > 0 {
			work += done.seconds / float64(done.tasks)
		} else if guessed++; guessed <= guessedTasks {
			work += guessedSeconds
		}
	}
	// Running tasks show that others are long too. A brief stall of the disk looks the same, so a low age speaks for few.
	age := p.typicalAge().Seconds()
	work = max(work, age*min(float64(len(p.tickets)), guessedTasks*age))
	return min(most, max(int(math.Ceil(math.Sqrt(work/float64(p.Slots)/jobCost))), 1))
}

// typicalAge is the median of how long the working jobs have been at their present tasks.
func (p *pool) typicalAge() time.Duration {
	var ages []time.Duration
	for _, j := range p.jobs {
		if j.working() {
			ages = append(ages, j.age)
		}
	}
	if slices.Sort(ages); ages == nil {
		return 0
	}
	return ages[(len(ages)-1)/2]
}
