package cli

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/collectives"
	benchmarkcmd "github.com/ncclrun/ncclrun/internal/command/benchmark"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/nccltests"
)

func benchmarkCommand() command {
	return command{
		operands: "[COLLECTIVE,...|all]", summary: "run, verify and time collectives",
		about: "With no arguments it runs a verified sum all-reduce of 32 Mi floats. Start one process for each GPU with mpirun or srun, " +
			"or one process for several with -g.\n\nThe collectives are " + strings.Join(names(plan.Collectives()), ", ") +
			". All runs the first eleven, with one start-up.",
		examples: []string{
			"mpirun -np 8 ncclrun", "mpirun -np 8 ncclrun all_reduce -b 8 -e 8G -f 2",
			"srun --mpi=pmix ncclrun all -b 1M -e 1G -f 4 --json run.json", "ncclrun all_gather,reduce_scatter -g 8 -d bfloat16",
			"mpirun -np 2 ncclrun --backend host",
		},
		define: func(in *invocation) func([]string) (work, error) { return defineBenchmark(in, "", plan.AllReduce) },
	}
}

// aliasCommand is the benchmark under the name of one of nccl-tests' programs.
func aliasCommand(program string, collective plan.Collective) command {
	return command{
		program: program, summary: "run, verify and time " + collective.String() + ", as nccl-tests' program of this name does",
		about:    "This is ncclrun with the options, output and exit codes of nccl-tests. As there, words that are not options are ignored. See ncclrun --help for the other commands.",
		examples: []string{"mpirun -np 8 " + program + " -b 8 -e 8G -f 2"},
		define:   func(in *invocation) func([]string) (work, error) { return defineBenchmark(in, program, collective) },
	}
}

const peerFormat = "nccl-tests"

type benchmark struct {
	*invocation
	peer     nccltests.Writer
	options  benchmarkcmd.Options
	gate     gate
	peerJSON *output
}

// defineBenchmark takes the name of nccl-tests' program that was called, if one was, and its collective.
func defineBenchmark(in *invocation, alias string, collective plan.Collective) func([]string) (work, error) {
	b := &benchmark{invocation: in}
	b.peer.Program = alias
	format, isAlias := "table", alias != ""
	if at := slices.Index(in.args, "--format"); isAlias || slices.Contains(in.args, "--format="+peerFormat) || at >= 0 && slices.Index(in.args[at:], peerFormat) == 1 {
		in.dropIn, format = true, peerFormat
		in.plan.Sweep.Min, in.plan.Sweep.Max = nccltests.DefaultBytes, nccltests.DefaultBytes
		in.plan.Collectives, in.plan.SendRecvPerOp = []plan.Collective{collective}, true
		in.config.Announce, in.config.Conclude = b.peer.Announce, b.peer.Conclude
		b.peer.Out = in.stdout
	}
	f := in.flags
	in.sizeFlags("the smallest size", "the largest size")
	f.VarP((*size)(&in.plan.Sweep.Step), "stepbytes", "i", "add this to the size at each step, unless -f is given")
	in.factorFlag()
	in.dataFlags()
	f.VarP((*root)(&in.plan.Root), "root", "r", "the root's `rank`, or all")
	in.timingFlags()
	in.deviceFlags()
	f.Var(&oneOf{&format, []string{"table", peerFormat}}, "format", "the `layout` of stdout: table, or nccl-tests")
	f.VarP((*onOff)(&b.peer.CPUTime), "report_cputime", "C", "show the time that queueing took")
	f.VarP((*onOff)(&b.peer.Timestamps), "report_timestamps", "S", "end each row with the time of day")
	f.VarP((*onOff)(&b.options.Memory), "memory", "M", "show the memory that each stage took")
	b.gate.flags(in, "the least peak bus bandwidth that passes", "how much slower than the baseline still passes (10%, or 5% with repeats)")
	in.outputFlag("csv", "", "write the rows to this `file`", records.CSV)
	b.peerJSON = in.outputFlag("output_file", "J", "write nccl-tests' JSON to this `file`, or beside it if it exists", b.writePeerJSON)
	in.commonFlags()
	in.commFlags()
	return func(operands []string) (work, error) {
		if f.Changed("tolerance") && b.gate.path == "" {
			return nil, errors.New("--tolerance applies to a baseline: add --baseline FILE")
		}
		if err := b.gate.load(in); err != nil {
			return nil, err
		}
		if isAlias && format != peerFormat {
			return nil, errors.New("under this name the format is that of nccl-tests: run it as ncclrun for another")
		} else if isAlias {
			operands = nil // stray words are ignored there
		}
		if in.dropIn != (format == peerFormat) { // the defaults were chosen before the flags were parsed
			return nil, errors.New("--format names both table and nccl-tests: give it once")
		}
		return b.start(operands)
	}
}

func (b *benchmark) start(operands []string) (work, error) {
	if err := b.readCollectives(operands, plan.Collectives(), plan.Standard()); err != nil {
		return nil, err
	}
	if (b.dropIn || b.peerJSON.path != "") && (len(b.plan.Collectives) > 1 || b.plan.Collectives[0].OneSided()) {
		return nil, errors.New("the layouts of nccl-tests hold one of its eleven collectives: name one, or use --json and the table")
	}
	if !b.dropIn {
		b.meetSizes()
	}
	variables, err := nccltests.ReadVariables(&b.plan, os.LookupEnv)
	if err != nil {
		return nil, fileError{err}
	}
	if err := b.plan.Validate(); err != nil {
		return nil, err
	}
	b.config.Arguments = map[string]string{
		"the program": b.plan.Collectives[0].String(), "NCCL_TESTS_SPLIT": fmt.Sprintf("%c%d", cmp.Or(b.plan.Split.Operator, '&'), b.plan.Split.Operand),
		"the checksum of alltoallv's traffic": fmt.Sprint(crc32.ChecksumIEEE(fmt.Append(nil, b.plan.Traffic))),
	}
	b.options.ProcessSamples = b.plan.Timing.PerIter && b.peerJSON.path != ""
	b.config.Arguments["-J with -I"] = fmt.Sprint(b.options.ProcessSamples)
	b.options.Choices = !b.dropIn
	b.setUpPeer(variables)
	b.table.CPUTime, b.table.Timestamps = b.peer.CPUTime, b.peer.Timestamps
	b.config.Judge = func(report *result.Report) {
		b.peer.Judge(report)
		b.gate.Apply(report)
	}
	return func(j *job.Job) error {
		for _, warning := range append(b.warnings, variables.Overlooked...) {
			if j.IsLeader() {
				j.Log.Warn().Msg(warning)
			}
		}
		return benchmarkcmd.Run(j, b.plan, b.options, printer{b, j})
	}, nil
}

// setUpPeer serves the table's format too, where it prints nothing but keeps -J and NCCL_TESTS_MIN_BW.
func (b *benchmark) setUpPeer(variables nccltests.Variables) {
	w := &b.peer
	w.Plan, w.Variables, w.Args, w.LastError = b.plan, variables, b.args, collectives.LastWarning
	w.Program = cmp.Or(w.Program, nccltests.Program(b.plan.Collectives[0]))
	if !b.dropIn {
		w.Out = io.Discard
	}
	asked := b.peerJSON.path
	if asked == "" {
		return
	}
	for n := 0; ; n++ {
		if info, err := os.Stat(b.peerJSON.path); err != nil || !info.Mode().IsRegular() {
			break
		}
		b.peerJSON.path = fmt.Sprintf("%s.%d", asked, n)
	}
	if b.dropIn && unix.Access(filepath.Dir(asked), unix.W_OK) != nil {
		b.peerJSON.path, w.JSONNotice = "", fmt.Sprintf("skipping json output; %s not accessible", asked)
	}
	w.JSONPath = b.peerJSON.path
}

func (b *benchmark) writePeerJSON(out io.Writer, report *result.Report) error {
	if !b.peer.Begun() {
		return job.ErrNothingToWrite
	}
	return b.peer.WriteJSON(out, report)
}

type printer struct {
	*benchmark
	job *job.Job
}

func (p printer) Begin(report *result.Report, capacity int64) {
	if p.peer.Begin(report, capacity); !p.dropIn {
		p.table.Begin(report, capacity)
		return
	}
	for _, finding := range report.Findings {
		p.job.Log.Warn().Msg(finding.Message)
	}
	for _, note := range report.Notes {
		p.job.Log.Warn().Msg(note)
	}
}

func (p printer) Print(m result.Measurement) {
	if p.peer.Print(m); !p.dropIn {
		nccltests.WriteTraffic(p.stdout, p.peer.Variables, m)
		p.table.Print(m)
	}
}
