// Reductions over any axes, by COMBINE from `start`. A `team` of items shares each result, and
// joins its parts in a tree in local memory. Either way, adjacent items read adjacent memory:
//
// - If the last axis is kept, vectors lie ACROSS four results, and adjacent items have adjacent
//   ones.
// - Otherwise they lie along a `run` of adjacent terms, and a team's members are adjacent.

KERNEL reduction(PARAMETERS) {
    local float4 parts[GROUP_SIZE];
    const int self = get_local_id(0);
    const int teams = GROUP_SIZE / team;
    const int member = ACROSS ? self / teams : self % team;
    const int result = (int)get_group_id(0) * teams + (ACROSS ? self % teams : self / team);
    const int per_row = ACROSS ? VECTORS_IN(columns) : columns;
    const int row = result / per_row;
    const int column = result % per_row * (ACROSS ? 4 : 1);
    const int count = ACROSS ? columns - column : 1;

    float4 total = start;
    if (row < rows) {
#if ACROSS
        const int first = kept(row) + column;
        for (int term = member; term < terms; term += team) {
            total = COMBINE(total, input_vector(first + reduced(term), count));
        }
#else
        const int first = kept(result);
        for (int term = member; term < terms; term += team) {
            const int place = term % VECTORS_IN(run) * 4;
            const int index = first + reduced(term / VECTORS_IN(run)) + place;
            const float4 values = input_vector(index, run - place);
            total = COMBINE(total, first_lanes(values, run - place, start));
        }
        total = COMBINE(total, total.zwxy);
        total = COMBINE(total, total.yxwz);
#endif
    }
    parts[self] = total;
    for (int distance = team / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < distance) {
            parts[self] = COMBINE(parts[self], parts[self + distance * (ACROSS ? teams : 1)]);
        }
    }
    if (member == 0 && row < rows) {
        store(ARGUMENTS, bounded(parts[self] / divisor, lowest, highest), row, column, count);
    }
}
