// How `ncclrun tune` steers the plugin that NCCL has loaded into its process. Other programs need none of this.
#ifndef NCCLRUN_TUNER_CONTROL_H
#define NCCLRUN_TUNER_CONTROL_H

#include <stddef.h>
#include <stdint.h>

enum { TUNER_PROBLEM_BYTES = 256 };

// The last operation that NCCL asked about. A pair is an algorithm with a protocol, numbered algorithm * 3 + protocol.
struct tuner_query {
	uint64_t asked;   // how many queries there have been
	uint32_t offered; // a bit for each pair that NCCL allows
	int32_t cheapest; // the pair that NCCL would take, or -1 if it does not say
	int32_t applied;  // whether a row took effect
	int32_t nodes, ranks;
};

// The plugin exports one of these as TUNER_CONTROL_SYMBOL.
struct tuner_control {
	// Puts text in place of the table and returns 1, or describes what is wrong with it and returns 0.
	int (*use_table)(const char *text, size_t length, char problem[TUNER_PROBLEM_BYTES]);
	void (*last_query)(struct tuner_query *query);
};

#define TUNER_CONTROL_SYMBOL "ncclrunTunerControl_v1"

// The plugin exports one of these as TUNER_COMPARISON_SYMBOL, for measuring against the tuner that it displaces.
struct tuner_comparison {
	// Takes that tuner's symbol, of a version from 2 to 6 that this NCCL accepts. It comes before NCCL starts.
	void (*adopt)(const void *tuner, int version);
	// Says whether that tuner chooses from now on, in place of the table.
	void (*follow)(int follows);
};

#define TUNER_COMPARISON_SYMBOL "ncclrunTunerComparison_v1"

#endif
