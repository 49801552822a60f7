// Calls another tuner, in whichever version of the interface it has.
#include "other.h"

static int version; // 0 while there is no other tuner
static union {
	const void *any;
	const struct tuner_v2 *v2;
	const struct tuner_v3 *v3;
	const struct tuner_v4 *v4;
	const struct tuner_v5 *v5; // A sixth version starts with a fifth.
	const struct tuner_v6 *v6;
} tuner;

void set_other(const void *symbol, int its_version) {
	tuner.any = symbol;
	version = its_version;
}

bool other_sets_chunk_size(void) { return version == 6 && tuner.v6->choose_chunk_size; }

static int init_other(void **context, struct start s) {
	switch (version) {
	case 2: return tuner.v2->init(s.ranks, s.nodes, s.log, context);
	case 3: return tuner.v3->init(s.ranks, s.nodes, s.log, context);
	case 4: return tuner.v4->init(s.ranks, s.nodes, s.log, context);
	default: return tuner.v5->init(context, s.id, s.ranks, s.nodes, s.log, s.domains, s.constants);
	}
}

void start_other(struct other_context *other, struct start start) {
	other->context = NULL;
	other->started = version && init_other(&other->context, start) == SUCCESS;
}

void finish_other(struct other_context *other) {
	if (!other->started) return;
	switch (version) {
	case 2: tuner.v2->finish(other->context); break;
	case 3: tuner.v3->finish(other->context); break;
	case 4: tuner.v4->finish(other->context); break;
	default: tuner.v5->finish(other->context);
	}
}

// The second interface names a pair, and knows nothing of costs.
static int ask_v2(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
                  int protocols, int *channels) {
	int collnet = costs[COLLNET_DIRECT * protocols + SIMPLE] >= 0 || costs[COLLNET_CHAIN * protocols + SIMPLE] >= 0;
	int nvls = costs[NVLS * protocols + SIMPLE] >= 0 || costs[NVLS_TREE * protocols + SIMPLE] >= 0;
	int algorithm = -1;
	int protocol = -1;
	int status =
		tuner.v2->choose(context, collective, bytes, collnet, nvls, pipelined, &algorithm, &protocol, channels);

	bool named = algorithm >= 0 && algorithm < algorithms && protocol >= 0 && protocol < protocols;
	if (named && costs[algorithm * protocols + protocol] >= 0) costs[algorithm * protocols + protocol] = 0;
	return status;
}

int ask_other(const struct other_context *other, int collective, size_t bytes, int pipelined, float *costs,
              int algorithms, int protocols, int registered, int *channels) {
	void *context = other->context;
	if (version == 2) return ask_v2(context, collective, bytes, pipelined, costs, algorithms, protocols, channels);
	if (version == 3)
		return tuner.v3->choose(context, collective, bytes, pipelined, costs, algorithms, protocols, channels);
	chooser choose = version == 4 ? tuner.v4->choose : tuner.v5->choose;
	return choose(context, collective, bytes, pipelined, costs, algorithms, protocols, registered, channels);
}

int ask_other_chunk_size(const struct other_context *other, int collective, size_t bytes, int algorithm, int protocol,
                         int channels, size_t *chunk_size) {
	return tuner.v6->choose_chunk_size(other->context, collective, bytes, algorithm, protocol, channels, chunk_size);
}
