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
enum { REQUIRED_COLUMNS = PIPELINED, SHOWN_BYTES = 24 };

static const char *const columns[COLUMNS] = {"collective_type", "min_bytes", "max_bytes", "algorithm",  "protocol",
                                             "channels",        "nNodes",    "nRanks",    "numPipeOps", "regBuff"};
static const char *const collectives[COLLECTIVES] = {"broadcast", "reduce", "allgather", "reducescatter", "allreduce"};
static const char *const algorithms[ALGORITHMS] = {"tree", "ring",      "collnet_direct", "collnet_chain",
                                                   "nvls", "nvls_tree", "pat"};
static const char *const protocols[PROTOCOLS] = {"ll", "ll128", "simple"};

struct span {
	const char *from, *to;
};

struct line {
	int number, count; // count leaves out empty fields at the end
	struct span fields[COLUMNS];
	char *problem;
};

__attribute__((format(printf, 2, 3))) static bool refuse(char *problem, const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(problem, TUNER_PROBLEM_BYTES, format, arguments);
	va_end(arguments);
	return false;
}

static bool refuse_field(const struct line *line, int column, const char *wanted) {
	char shown[SHOWN_BYTES + 1] = "";
	struct span field = line->fields[column];
	for (int i = 0; i < SHOWN_BYTES && i < field.to - field.from; i++)
		shown[i] = field.from[i] >= ' ' && field.from[i] <= '~' ? field.from[i] : '?';
	return refuse(line->problem, "line %d: %s is \"%s\": write %s", line->number, columns[column], shown, wanted);
}

static bool among(char c, const char *set) { return c && strchr(set, c); }

static struct span trimmed(struct span s) {
	while (s.from < s.to && among(*s.from, " \t\"")) s.from++;
	while (s.from < s.to && among(s.to[-1], " \t\"")) s.to--;
	return s;
}

// A line's separator is its first comma or semicolon, or else the tab.
static char separator_of(struct span text) {
	for (const char *at = text.from; at < text.to; at++)
		if (among(*at, ",;")) return *at;
	return '\t';
}

static void split(struct span text, struct line *line) {
	const char *comment = memchr(text.from, '#', text.to - text.from);
	if (comment) text.to = comment;
	char separator = separator_of(text);
	bool quoted = false;
	int column = 0;
	for (const char *at = text.from;; at++) {
		if (at < text.to && *at == '"') quoted = !quoted;
		if (at < text.to && (quoted || *at != separator)) continue;
		struct span field = trimmed((struct span){text.from, at});
		if (column < COLUMNS) line->fields[column] = field;
		column++;
		if (field.from < field.to) line->count = column;
		if (at == text.to) return;
		text.from = at + 1;
	}
}

// The host program may have set any locale, so case is folded by hand.
static char lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

// Case and word breaks do not matter: AllReduce is all_reduce.
static bool is_named(struct span field, const char *name) {
	for (;; field.from++, name++) {
		while (field.from < field.to && among(*field.from, "_- ")) field.from++;
		if (*name == '_') name++;
		if (field.from == field.to || !*name) return field.from == field.to && !*name;
		if (lower(*field.from) != lower(*name)) return false;
	}
}

static bool read_name(const struct line *line, int column, const char *const *names, int count, int *value) {
	char wanted[128] = "one of";
	for (*value = 0; *value < count; ++*value) {
		if (is_named(line->fields[column], names[*value])) return true;
		strcat(strcat(wanted, *value ? ", " : " "), names[*value]);
	}
	return refuse_field(line, column, wanted);
}

// Digits only, with the ".0" that data frames add. 4.29E+09 has lost digits, and 1.000 may be a thousand.
static bool is_whole(struct span field, uint64_t *value) {
	if (field.to - field.from > 2 && !memcmp(field.to - 2, ".0", 2)) field.to -= 2;
	*value = 0;
	for (const char *at = field.from; at < field.to; at++)
		if (*at < '0' || *at > '9' || __builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, *at - '0', value))
			return false;
	return field.from < field.to;
}

static bool read_bytes(const struct line *line, int column, uint64_t *value) {
	return is_whole(line->fields[column], value) || refuse_field(line, column, "a number of bytes in plain digits");
}

static bool read_count(const struct line *line, int column, int least, int most, int *value) {
	struct span field = line->fields[column];
	*value = ANY;
	if (column >= REQUIRED_COLUMNS && field.from == field.to) return true;
	bool negative = field.from < field.to && *field.from == '-';
	if (negative) field.from++;
	uint64_t number;
	if (is_whole(field, &number) && (negative ? number == 1 : number >= (uint64_t)least && number <= (uint64_t)most)) {
		if (!negative) *value = (int)number;
		return true;
	}
	char wanted[64];
	snprintf(wanted, sizeof wanted, "-1 or a whole number from %d to %d", least, most);
	return refuse_field(line, column, wanted);
}

static bool read_row(const struct line *line, struct row *row) {
	if (line->count < REQUIRED_COLUMNS || line->count > COLUMNS)
		return refuse(line->problem, "line %d: a row has %d to %d fields, with commas between, not %d; a comment starts with #",
		              line->number, REQUIRED_COLUMNS, COLUMNS, line->count);
	if (!(read_name(line, COLLECTIVE, collectives, COLLECTIVES, &row->collective) &&
	      read_bytes(line, MIN_BYTES, &row->min_bytes) && read_bytes(line, MAX_BYTES, &row->max_bytes) &&
	      read_name(line, ALGORITHM, algorithms, ALGORITHMS, &row->algorithm) &&
	      read_name(line, PROTOCOL, protocols, PROTOCOLS, &row->protocol) &&
	      read_count(line, CHANNELS, 0, MAX_CHANNELS, &row->channels) &&
	      read_count(line, NODES, 1, INT_MAX, &row->nodes) && read_count(line, RANKS, 1, INT_MAX, &row->ranks) &&
	      read_count(line, PIPELINED, 1, INT_MAX, &row->pipelined) &&
	      read_count(line, REGISTERED, 0, 1, &row->registered)))
		return false;
	if (row->channels == ANY) row->channels = 0;
	return row->min_bytes <= row->max_bytes || refuse_field(line, MAX_BYTES, "a number no less than min_bytes");
}

// Columns are known by position, so a heading in another order must not pass.
static bool check_heading(const struct line *line) {
	for (int column = 0; column < line->count && column < COLUMNS; column++)
		if (!is_named(line->fields[column], columns[column]))
			return refuse(line->problem, "line %d: column %d must be %s", line->number, column + 1, columns[column]);
	return true;
}

static bool add_line(const struct line *line, struct table *table) {
	if (line->count == 0) return true;
	if (is_named(line->fields[COLLECTIVE], columns[COLLECTIVE])) return check_heading(line);
	if (table->count == MAX_ROWS) return refuse(line->problem, "line %d: a table has at most %d rows", line->number, MAX_ROWS);
	return read_row(line, &table->rows[table->count++]);
}

bool parse_table(const char *text, size_t length, struct table *table, char problem[TUNER_PROBLEM_BYTES]) {
	*table = (struct table){0};
	if (length > MAX_TABLE_BYTES) return refuse(problem, "a table has at most %d bytes", MAX_TABLE_BYTES);
	if (memchr(text, 0, length)) return refuse(problem, "it is UTF-16, or not text: save it as CSV in UTF-8");
	if (!(table->rows = malloc(MAX_ROWS * sizeof *table->rows))) return refuse(problem, "out of memory");
	const char *end = text + length;
	for (int number = 1; text < end; number++) {
		if (end - text >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3)) text += 3; // on any line, as tables get joined
		const char *stop = text;
		while (stop < end && !among(*stop, "\r\n")) stop++;
		struct line line = {.number = number, .problem = problem};
		split((struct span){text, stop}, &line);
		if (!add_line(&line, table)) {
			free(table->rows);
			*table = (struct table){0};
			return false;
		}
		if (end - stop >= 2 && !memcmp(stop, "\r\n", 2)) stop++;
		text = stop < end ? stop + 1 : end;
	}
	return true;
}

static bool read_open_table(int file, struct table *table, char *problem) {
	// fstat would tie the plugin to a newer C library than many containers have.
	if (lseek(file, 0, SEEK_CUR) < 0) return refuse(problem, "it is not a regular file");
	char *text = malloc(MAX_TABLE_BYTES + 1);
	if (!text) return refuse(problem, "out of memory");
	size_t length = 0;
	ssize_t got;
	while ((got = TEMP_FAILURE_RETRY(read(file, text + length, MAX_TABLE_BYTES + 1 - length))) > 0) length += got;
	bool good = got < 0 ? refuse(problem, "%s", strerror(errno)) : parse_table(text, length, table, problem);
	free(text);
	return good;
}

bool read_table(const char *path, struct table *table, char problem[TUNER_PROBLEM_BYTES]) {
	*table = (struct table){0};
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe with no writer must not hang the program
	if (file < 0) return refuse(problem, "%s", strerror(errno));
	bool good = read_open_table(file, table, problem);
	close(file);
	return good;
}
