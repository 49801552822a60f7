// Reads the tuning table. People edit it in spreadsheets and data frames, so it accepts what those save: other
// separators and line ends, quotes, byte order marks and "4.0". It refuses anything whose meaning is in doubt.
#define _GNU_SOURCE
#include "table.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interface.h"

enum { COLLECTIVE, MIN_BYTES, MAX_BYTES, ALGORITHM, PROTOCOL, CHANNELS, NODES, RANKS, PIPELINED, REGISTERED, COLUMNS };

enum {
	REQUIRED_COLUMNS = PIPELINED, // The last two may be left out.
	SHOWN_BYTES = 24,             // A message quotes at most this much of a field.
};

static const char *const column_names[COLUMNS] = {
	"collective_type", "min_bytes", "max_bytes", "algorithm", "protocol",
	"channels", "nNodes", "nRanks", "numPipeOps", "regBuff",
};
static const char *const collective_names[COLLECTIVES] = {
	"broadcast", "reduce", "allgather", "reducescatter", "allreduce",
};
static const char *const algorithm_names[ALGORITHMS] = {
	"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat",
};
static const char *const protocol_names[PROTOCOLS] = {"ll", "ll128", "simple"};

// A piece of the text. It does not include the byte at end.
struct span {
	const char *start;
	const char *end;
};

// A line that has been split into fields.
struct line {
	int number;
	int field_count; // leaves out empty fields at the end
	struct span fields[COLUMNS];
	char *problem; // where to say what is wrong with it
};

// Describes a problem, and returns false for the caller to return.
__attribute__((format(printf, 2, 3))) static bool refuse(char *problem, const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(problem, TUNER_PROBLEM_BYTES, format, arguments);
	va_end(arguments);
	return false;
}

// Refuses a field, quoting its start in printable characters and saying what is wanted instead.
static bool refuse_field(const struct line *line, int column, const char *wanted) {
	struct span field = line->fields[column];
	char shown[SHOWN_BYTES + 1] = "";
	for (int i = 0; i < SHOWN_BYTES && i < field.end - field.start; i++) {
		char c = field.start[i];
		shown[i] = c >= ' ' && c <= '~' ? c : '?';
	}
	return refuse(line->problem, "line %d: %s is \"%s\": write %s", line->number, column_names[column], shown, wanted);
}

static bool is_empty(struct span text) { return text.start == text.end; }

static bool is_one_of(char c, const char *set) { return c && strchr(set, c); }

// Drops a prefix from the text if it is there, and says whether it was.
static bool skip_prefix(struct span *text, const char *prefix) {
	size_t length = strlen(prefix);
	if ((size_t)(text->end - text->start) < length || memcmp(text->start, prefix, length) != 0) return false;
	text->start += length;
	return true;
}

static struct span trimmed(struct span text) {
	const char *padding = " \t\"";
	while (!is_empty(text) && is_one_of(*text.start, padding)) text.start++;
	while (!is_empty(text) && is_one_of(text.end[-1], padding)) text.end--;
	return text;
}

// Removes the first line from the text, and returns it without its LF, CR or CR LF.
static struct span take_line(struct span *text) {
	// Any line may start with a byte order mark, as tables get joined.
	skip_prefix(text, "\xEF\xBB\xBF");

	struct span line = {.start = text->start, .end = text->start};
	while (line.end < text->end && !is_one_of(*line.end, "\r\n")) line.end++;

	text->start = line.end;
	skip_prefix(text, "\r");
	skip_prefix(text, "\n");
	return line;
}

// A line's separator is its first comma or semicolon, or else the tab.
static char separator_of(struct span text) {
	for (const char *at = text.start; at < text.end; at++)
		if (is_one_of(*at, ",;")) return *at;
	return '\t';
}

// Returns the first separator that is not within quotes, or the end of the text.
static const char *end_of_field(struct span text, char separator) {
	bool quoted = false;
	for (const char *at = text.start; at < text.end; at++) {
		if (*at == '"') quoted = !quoted;
		if (*at == separator && !quoted) return at;
	}
	return text.end;
}

// Fills in a line's fields from its text. Fields beyond the last column are only counted.
static void split(struct span text, struct line *line) {
	const char *comment = memchr(text.start, '#', text.end - text.start);
	if (comment) text.end = comment;
	char separator = separator_of(text);

	for (int column = 0;; column++) {
		const char *end = end_of_field(text, separator);
		struct span field = trimmed((struct span){.start = text.start, .end = end});
		if (column < COLUMNS) line->fields[column] = field;
		if (!is_empty(field)) line->field_count = column + 1;

		if (end == text.end) return;
		text.start = end + 1;
	}
}

// The program that loads the plugin may have set any locale, so tolower cannot be used.
static char lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

// Compares a field with a name, ignoring case and breaks between words. So AllReduce is all_reduce.
static bool is_named(struct span field, const char *name) {
	for (;; field.start++, name++) {
		while (!is_empty(field) && is_one_of(*field.start, "_- ")) field.start++;
		if (*name == '_') name++;

		if (is_empty(field) || !*name) return is_empty(field) && !*name;
		if (lower(*field.start) != lower(*name)) return false;
	}
}

// Parses plain digits, with or without the ".0" that data frames add. Other forms are in doubt: 4.29E+09 has lost
// digits, and 1.000 may be a thousand.
static bool parse_whole_number(struct span field, uint64_t *value) {
	if (field.end - field.start > 2 && memcmp(field.end - 2, ".0", 2) == 0) field.end -= 2;

	*value = 0;
	for (const char *at = field.start; at < field.end; at++) {
		if (*at < '0' || *at > '9') return false;
		if (__builtin_mul_overflow(*value, 10, value)) return false;
		if (__builtin_add_overflow(*value, *at - '0', value)) return false;
	}
	return !is_empty(field);
}

// Reads a field that must be one of the names, as its index among them.
static bool read_name(const struct line *line, int column, const char *const *names, int count, int *value) {
	for (int i = 0; i < count; i++) {
		if (is_named(line->fields[column], names[i])) {
			*value = i;
			return true;
		}
	}

	char wanted[128] = "one of ";
	for (int i = 0; i < count; i++) {
		if (i > 0) strcat(wanted, ", ");
		strcat(wanted, names[i]);
	}
	return refuse_field(line, column, wanted);
}

static bool read_bytes(const struct line *line, int column, uint64_t *value) {
	if (parse_whole_number(line->fields[column], value)) return true;
	return refuse_field(line, column, "a number of bytes in plain digits");
}

// Reads a number from least to most. It gives ANY for -1, and for an optional column that is empty.
static bool read_count(const struct line *line, int column, int least, int most, int *value) {
	struct span field = line->fields[column];
	bool left_out = column >= REQUIRED_COLUMNS && is_empty(field);
	bool negative = skip_prefix(&field, "-");
	uint64_t number;
	bool whole = parse_whole_number(field, &number);

	if (left_out || (whole && negative && number == 1)) {
		*value = ANY;
		return true;
	}
	if (whole && !negative && number >= (uint64_t)least && number <= (uint64_t)most) {
		*value = (int)number;
		return true;
	}

	char wanted[64];
	snprintf(wanted, sizeof wanted, "-1 or a whole number from %d to %d", least, most);
	return refuse_field(line, column, wanted);
}

static bool read_row(const struct line *line, struct row *row) {
	if (line->field_count < REQUIRED_COLUMNS || line->field_count > COLUMNS)
		return refuse(line->problem,
		              "line %d: a row has %d to %d fields, with commas between, not %d; a comment starts with #",
		              line->number, REQUIRED_COLUMNS, COLUMNS, line->field_count);

	if (!read_name(line, COLLECTIVE, collective_names, COLLECTIVES, &row->collective)) return false;
	if (!read_bytes(line, MIN_BYTES, &row->min_bytes)) return false;
	if (!read_bytes(line, MAX_BYTES, &row->max_bytes)) return false;
	if (!read_name(line, ALGORITHM, algorithm_names, ALGORITHMS, &row->algorithm)) return false;
	if (!read_name(line, PROTOCOL, protocol_names, PROTOCOLS, &row->protocol)) return false;
	if (!read_count(line, CHANNELS, 0, MAX_CHANNELS, &row->channels)) return false;
	if (!read_count(line, NODES, 1, INT_MAX, &row->nodes)) return false;
	if (!read_count(line, RANKS, 1, INT_MAX, &row->ranks)) return false;
	if (!read_count(line, PIPELINED, 1, INT_MAX, &row->pipelined)) return false;
	if (!read_count(line, REGISTERED, 0, 1, &row->registered)) return false;

	if (row->min_bytes > row->max_bytes) return refuse_field(line, MAX_BYTES, "a number no less than min_bytes");
	if (row->channels == ANY) row->channels = 0;
	return true;
}

// Columns are known by their position, so a heading that has them in another order must not pass.
static bool check_heading(const struct line *line) {
	for (int column = 0; column < line->field_count && column < COLUMNS; column++) {
		const char *name = column_names[column];
		if (!is_named(line->fields[column], name))
			return refuse(line->problem, "line %d: column %d must be %s", line->number, column + 1, name);
	}
	return true;
}

// Takes a line that is blank, a heading or a row.
static bool add_line(const struct line *line, struct table *table) {
	if (line->field_count == 0) return true;
	if (is_named(line->fields[COLLECTIVE], column_names[COLLECTIVE])) return check_heading(line);
	if (table->count == MAX_ROWS)
		return refuse(line->problem, "line %d: a table has at most %d rows", line->number, MAX_ROWS);

	if (!read_row(line, &table->rows[table->count])) return false;
	table->count++;
	return true;
}

bool parse_table(const char *text, size_t length, struct table *table, char problem[TUNER_PROBLEM_BYTES]) {
	*table = (struct table){0};
	if (length > MAX_TABLE_BYTES) return refuse(problem, "a table has at most %d bytes", MAX_TABLE_BYTES);
	if (memchr(text, 0, length)) return refuse(problem, "it is UTF-16, or not text: save it as CSV in UTF-8");

	struct table parsed = {.rows = malloc(MAX_ROWS * sizeof(struct row))};
	if (!parsed.rows) return refuse(problem, "out of memory");

	struct span rest = {.start = text, .end = text + length};
	for (int number = 1; !is_empty(rest); number++) {
		struct line line = {.number = number, .problem = problem};
		split(take_line(&rest), &line);
		if (!add_line(&line, &parsed)) {
			free(parsed.rows);
			return false;
		}
	}

	*table = parsed;
	return true;
}

// Reads until the file ends or the buffer is full. It returns the length, or -1 with errno set.
static ssize_t read_fully(int file, char *buffer, size_t room) {
	size_t length = 0;
	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(file, buffer + length, room - length));
		if (got < 0) return -1;
		if (got == 0) return length;
		length += got;
	}
}

static bool read_open_table(int file, struct table *table, char *problem) {
	// This stands in for fstat, which would tie the plugin to a newer C library than many containers have.
	if (lseek(file, 0, SEEK_CUR) < 0) return refuse(problem, "it is not a regular file");

	size_t room = MAX_TABLE_BYTES + 1; // The extra byte shows a file that is too long.
	char *text = malloc(room);
	if (!text) return refuse(problem, "out of memory");

	ssize_t length = read_fully(file, text, room);
	bool good = length < 0 ? refuse(problem, "%s", strerror(errno)) : parse_table(text, length, table, problem);
	free(text);
	return good;
}

bool read_table(const char *path, struct table *table, char problem[TUNER_PROBLEM_BYTES]) {
	*table = (struct table){0};
	// Without O_NONBLOCK, a pipe that has no writer would hang the program.
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (file < 0) return refuse(problem, "%s", strerror(errno));

	bool good = read_open_table(file, table, problem);
	close(file);
	return good;
}
