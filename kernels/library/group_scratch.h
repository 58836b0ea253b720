// How the work-group functions lay out their local memory.
#pragma once

// A larger group takes several rounds, with a slot for each work-item of the round.
#define ROUND_ITEMS 1024
// One work-item adds up each run of slots. An odd length keeps a GPU's work-items in different banks.
#define RUN_ITEMS 33
// The runs' totals follow the work-items' slots.
#define SCRATCH_SLOTS (ROUND_ITEMS + (ROUND_ITEMS + RUN_ITEMS - 1) / RUN_ITEMS)
