// usage: host VERSION [COLLECTIVE BYTES NODES RANKS PIPELINED REGISTERED RULED_OUT]...
// Asks the plugin as NCCL does, and prints "ALGORITHM PROTOCOL CHANNELS" for each operation: "-1 -1 0" if nothing
// was changed. RULED_OUT has a bit for each pair.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "interface.h"

extern const struct tuner_v1 ncclTunerPlugin_v1;
extern const struct tuner_v2 ncclTunerPlugin_v2;
extern const struct tuner_v3 ncclTunerPlugin_v3;
extern const struct tuner_v4 ncclTunerPlugin_v4;
extern const struct tuner_v5 ncclTunerPlugin_v5;
extern const struct tuner_v6 ncclTunerPlugin_v6;

static void log_warning(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
	if (level != LOG_WARN) return;
	va_list arguments;
	va_start(arguments, format);
	fputs("NCCL WARN ", stderr);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
}

static int ask(int version, char **words) {
	int collective = atoi(words[0]), nodes = atoi(words[2]), ranks = atoi(words[3]), pipelined = atoi(words[4]);
	int registered = atoi(words[5]), ruled_out = atoi(words[6]), algorithm = -1, protocol = -1, channels = 0, failed;
	size_t bytes = strtoull(words[1], NULL, 10);
	int algorithms = version == 3 ? PAT : ALGORITHMS;
	float *costs = malloc(algorithms * PROTOCOLS * sizeof *costs);
	for (int pair = 0; pair < algorithms * PROTOCOLS; pair++) costs[pair] = ruled_out >> pair & 1 ? -1 : 10 + pair;
	void *context;
	const struct tuner_v5 *newer = version == 5 ? &ncclTunerPlugin_v5 : &ncclTunerPlugin_v6.base;
	switch (version) {
	case 1:
		failed = ncclTunerPlugin_v1.init(ranks, nodes, log_warning) ||
		         ncclTunerPlugin_v1.choose(collective, bytes, 1, 1, pipelined, &algorithm, &protocol, &channels) ||
		         ncclTunerPlugin_v1.finish();
		break;
	case 2:
		failed = ncclTunerPlugin_v2.init(ranks, nodes, log_warning, &context) ||
		         ncclTunerPlugin_v2.choose(context, collective, bytes, 1, 1, pipelined, &algorithm, &protocol, &channels) ||
		         ncclTunerPlugin_v2.finish(context);
		break;
	case 3:
		failed = ncclTunerPlugin_v3.init(ranks, nodes, log_warning, &context) ||
		         ncclTunerPlugin_v3.choose(context, collective, bytes, pipelined, costs, algorithms, PROTOCOLS, &channels) ||
		         ncclTunerPlugin_v3.finish(context);
		break;
	case 4:
		failed = ncclTunerPlugin_v4.init(ranks, nodes, log_warning, &context) ||
		         ncclTunerPlugin_v4.choose(context, collective, bytes, pipelined, costs, algorithms, PROTOCOLS, registered, &channels) ||
		         ncclTunerPlugin_v4.finish(context);
		break;
	default:
		failed = newer->init(&context, 7, ranks, nodes, log_warning, NULL, NULL) ||
		         newer->choose(context, collective, bytes, pipelined, costs, algorithms, PROTOCOLS, registered, &channels) ||
		         newer->finish(context);
	}
	for (int pair = 0; pair < algorithms * PROTOCOLS; pair++)
		if (costs[pair] != (ruled_out >> pair & 1 ? -1 : 10 + pair)) {
			failed |= costs[pair] != 0 || algorithm != -1;
			algorithm = pair / PROTOCOLS, protocol = pair % PROTOCOLS;
		}
	free(costs);
	printf("%d %d %d\n", algorithm, protocol, channels);
	return failed;
}

int main(int count, char **words) {
	int failed = 0;
	for (int at = 2; at + 7 <= count; at += 7) failed |= ask(atoi(words[1]), words + at);
	return failed;
}
