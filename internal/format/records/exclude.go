package records

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// plainHost matches the names that neither a shell nor SLURM's host lists would read as something else.
var plainHost = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// Exclude writes the hosts at fault as sbatch --exclude takes them.
// It leaves out names that SLURM would misread, which NoteUnlistedHosts reports.
func Exclude(out io.Writer, report *result.Report) error {
	var hosts []string
	for _, host := range report.Culprits() {
		if plainHost.MatchString(host) {
			hosts = append(hosts, host)
		}
	}
	if len(hosts) == 0 {
		return nil
	}

	_, err := fmt.Fprintln(out, strings.Join(hosts, ","))
	return err
}

// NoteUnlistedHosts adds a note to the report that names the hosts at fault which Exclude leaves out, if there are any.
func NoteUnlistedHosts(report *result.Report) {
	var unlisted []string
	for _, host := range report.Culprits() {
		if !plainHost.MatchString(host) {
			unlisted = append(unlisted, strconv.Quote(host))
		}
	}
	if len(unlisted) > 0 {
		report.Note("The exclude file leaves out " + human.List(unlisted) + ", which SLURM would not read as a name.")
	}
}
