package history

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
)

// Run is a run without all that a history does not keep.
type Run struct {
	Night   Night
	figures []figure
}

// identity is the same for two copies of a run, whatever their files are called.
type identity struct {
	started int64
	content uint64
}

var contentSeed = maphash.MakeSeed()

// Condense gives the runs of a file. It may be called from several goroutines.
func Condense(file runfile.File) []Run {
	runs := make([]Run, len(file.Runs))
	for i, report := range file.Runs {
		run := Run{Night: describeNight(report)}
		run.Night.Name = file.RunName(i)
		run.Night.Path = file.Name
		run.Night.Index = i
		run.Night.Time = report.Started
		if report.Started.IsZero() {
			run.Night.Time = runfile.Written(file.Name)
		}
		if run.Night.Unsound == "" {
			run.figures = figuresOf(report)
			if len(run.figures) == 0 {
				run.Night.Unsound = "it measured nothing"
			}
		}

		var content maphash.Hash
		content.SetSeed(contentSeed)
		maphash.WriteComparable(&content, [...]string{report.Command, report.JobID, string(report.Status)})
		for _, figure := range run.figures {
			maphash.WriteComparable(&content, figure.key.host)
			maphash.WriteComparable(&content, figure.value)
		}
		for _, row := range report.Results {
			maphash.WriteComparable(&content, row.TimeUS)
		}
		run.Night.identity = identity{started: run.Night.Time.UnixNano(), content: content.Sum64()}
		runs[i] = run
	}
	return runs
}

// Builder gathers runs, in any order, into a History. Its zero value is ready to use.
type Builder struct {
	history History
	seen    map[identity]bool
	indexOf map[seriesKey]int
	// described has, for each series, the start of the night that its Part is from.
	described []time.Time
}

// Add adds runs, apart from those that it has already.
func (b *Builder) Add(runs []Run) {
	if b.seen == nil {
		b.seen = map[identity]bool{}
		b.indexOf = map[seriesKey]int{}
	}
	for _, run := range runs {
		if !b.seen[run.Night.identity] {
			b.seen[run.Night.identity] = true
			b.addFigures(run)
			b.history.Nights = append(b.history.Nights, run.Night)
		}
	}
}

func (b *Builder) addFigures(run Run) {
	night := int32(len(b.history.Nights))
	for _, figure := range run.figures {
		index, isKnown := b.indexOf[figure.key]
		if !isKnown {
			index = len(b.history.Series)
			b.indexOf[figure.key] = index
			b.history.Series = append(b.history.Series, Series{Host: figure.key.host, Measure: figure.key.measure})
			b.described = append(b.described, run.Night.Started)
		}

		series := &b.history.Series[index]
		if isKnown && series.Points[len(series.Points)-1].Night == night {
			continue // Ranks share the GPU.
		}
		series.Points = append(series.Points, Point{Night: night, Value: figure.value, Faulty: figure.faulty})
		if !run.Night.Started.Before(b.described[index]) {
			b.described[index] = run.Night.Started
			series.Part = figure.part.Part
			series.Leaf = figure.part.leaf
		}
	}
}

// History puts the runs in time order, and empties the builder. Runs that started together are ordered by path.
func (b *Builder) History() *History {
	h := b.history
	*b = Builder{}

	added := map[identity]int{}
	for i, night := range h.Nights {
		added[night.identity] = i
	}
	slices.SortStableFunc(h.Nights, func(a, b Night) int {
		switch byTime := a.Time.Compare(b.Time); {
		case byTime != 0:
			return byTime
		case a.isLast == b.isLast:
			return runfile.CompareNames(a.Path, b.Path)
		case a.isLast:
			return 1
		}
		return -1
	})
	placeOf := make([]int32, len(h.Nights))
	for i, night := range h.Nights {
		placeOf[added[night.identity]] = int32(i)
	}

	for _, series := range h.Series {
		for i := range series.Points {
			series.Points[i].Night = placeOf[series.Points[i].Night]
		}
		slices.SortFunc(series.Points, func(a, b Point) int { return cmp.Compare(a.Night, b.Night) })
	}
	slices.SortStableFunc(h.Series, func(a, b Series) int { return cmp.Compare(a.Host, b.Host) })
	h.noteChanges()
	return &h
}

func (h *History) noteChanges() {
	var last *Night
	for i := range h.Nights {
		if night := &h.Nights[i]; night.Unsound == "" {
			if last != nil {
				night.Changes = changesBetween(last.SetUp, night.SetUp)
			}
			last = night
		}
	}
}

// Find returns the index of a run's night, or -1 if the history lacks it.
func (h *History) Find(run Run) int {
	return slices.IndexFunc(h.Nights, func(night Night) bool { return night.identity == run.Night.identity })
}

// Read gives the history of a folder, and of any more runs.
func Read(dir string, more ...Run) (*History, error) {
	folder, err := runfile.ListFolder(dir)
	if err != nil {
		return nil, err
	}

	var builder Builder
	for _, run := range more {
		run.Night.isLast = true
		if run.Night.Time.IsZero() { // It came through a pipe.
			run.Night.Time = time.Now()
		}
		builder.Add([]Run{run})
	}
	unread := runfile.Visit(folder.Paths, Condense, builder.Add)
	h := builder.History()
	h.Skipped = slices.Concat(folder.Skipped, unread)
	return h, nil
}
