package nccltests

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxMatrixRanks = 8192
	maxMatrixLine  = 1 << 20 // bytes
	maxPairBytes   = 1 << 48 // so that a rank's total fits 64 bits
	pairAlignment  = 16      // bytes
)

// readMatrixFile reads the traffic matrix of alltoallv.
func readMatrixFile(path string, scale float64) ([][]int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%sALLTOALLV_MATRIX_FILE: %w; every process must be able to read it",
			variablePrefix, err)
	}
	defer file.Close()

	matrix, err := readMatrix(file, scale)
	if err != nil {
		return nil, fmt.Errorf("traffic matrix %s: %w", path, err)
	}
	return matrix, nil
}

// readMatrix reads a square of byte counts, with a row for each sender.
// It multiplies each count by scale, and rounds it down to a multiple of pairAlignment.
func readMatrix(r io.Reader, scale float64) ([][]int64, error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxMatrixLine)

	var matrix [][]int64
	line := 1
	for ; lines.Scan(); line++ {
		row, err := parseMatrixRow(lines.Text(), scale)
		switch {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", line, err)
		case len(row) == 0:
			continue
		case len(matrix) > 0 && len(row) != len(matrix[0]):
			return nil, fmt.Errorf(
				"line %d has %d values but the first row has %d: every row needs one for each rank",
				line, len(row), len(matrix[0]))
		case len(matrix) == len(row):
			return nil, fmt.Errorf("line %d is row %d of a matrix with %d columns: it must be square",
				line, len(matrix)+1, len(row))
		}
		matrix = append(matrix, row)
	}

	err := lines.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than the limit of 1 MiB", line)
	case err != nil:
		return nil, err
	case len(matrix) == 0:
		return nil, errors.New("it is empty: give a row of byte counts for each sender")
	case len(matrix) < len(matrix[0]):
		return nil, fmt.Errorf("it has %d rows of %d values: it must be square", len(matrix), len(matrix[0]))
	}
	return matrix, nil
}

// groupedPattern matches a number such as 1.024, whose dot is far likelier to separate thousands than decimals.
var groupedPattern = regexp.MustCompile(`^"?[1-9]\d{0,2}\.\d{3}"?$`)

// parseMatrixRow returns an empty row for a line that is blank or only a comment.
func parseMatrixRow(line string, scale float64) ([]int64, error) {
	cells, err := splitCells(line)
	if err != nil {
		return nil, err
	}
	if len(cells) > maxMatrixRanks {
		return nil, fmt.Errorf("%d values are more than the limit of %d ranks", len(cells), maxMatrixRanks)
	}

	row := make([]int64, len(cells))
	for i, cell := range cells {
		bytes, found := wholeReal(strings.Trim(cell, `"`))
		if !found || bytes < 0 || groupedPattern.MatchString(cell) {
			return nil, fmt.Errorf("value %d, %.40q, is not a count of bytes: "+
				"write plain numbers from 0, such as 1048576, with no headings, units or thousands separators",
				i+1, cell)
		}

		bytes *= scale
		if bytes > maxPairBytes {
			return nil, fmt.Errorf("value %d comes to %g bytes, which no GPU holds: lower it or the scale", i+1, bytes)
		}
		row[i] = int64(bytes) &^ (pairAlignment - 1)
	}
	return row, nil
}

// splitCells cuts a line at semicolons, or else at commas, or else at spaces.
// It uses one kind of separator only, so that "1,5;2" and "1,024 2,048" are refused and not misread.
func splitCells(line string) ([]string, error) {
	if strings.Contains(line, "\r") {
		return nil, errors.New("it ends in a bare CR: save the file with LF or CRLF line endings")
	}
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimRight(line, " \t,;")

	for _, separator := range ";," {
		if strings.ContainsRune(line, separator) {
			cells := csv.NewReader(strings.NewReader(line))
			cells.Comma = separator
			cells.TrimLeadingSpace = true
			cells.LazyQuotes = true
			return cells.Read()
		}
	}
	return strings.Fields(line), nil
}
