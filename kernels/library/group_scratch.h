// How the work-group functions lay out their local memory.
#pragma once

// A larger group takes several rounds, with a slot for each work-item of the round.
#define ROUND_ITEMS 1024
