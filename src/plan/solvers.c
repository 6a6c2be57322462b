#include "plan/solvers.h"

#include <string.h>

#include "plan/exact.h"
#include "plan/fit.h"
#include "plan/skyline.h"
#include "plan/sweep.h"
#include "plan/windows.h"

enum {
    // Up to here a window is hardly smaller than the problem.
    MOST_BLOCKS_WITHOUT_WINDOWS = 500,
    // From here on a pass that fills holes takes longer than a search. After the search it has a
    // better plan to beat, and gives up sooner.
    FEWEST_BLOCKS_TO_FIT_LAST = 100 * 1000,
    FIRST_WINDOW_STEPS_PER_BLOCK = 5000,
};

static tarsia_status bump(struct contest *contest, tarsia_error *error) {
    (void)error;
    solve_bump(contest);
    return TARSIA_OK;
}

static tarsia_status first_fit(struct contest *contest, tarsia_error *error) {
    return solve_fit(contest, FIT_FIRST, error);
}

static tarsia_status wic(struct contest *contest, tarsia_error *error) {
    return solve_fit(contest, FIT_WIC, error);
}

static tarsia_status somas(struct contest *contest, tarsia_error *error) {
    return solve_fit(contest, FIT_SOMAS, error);
}

static tarsia_status sweep(struct contest *contest, tarsia_error *error) {
    TRY(try_sweep(contest, error));
    return contest->winner != NULL ? TARSIA_OK : solve_skyline(contest, error);
}

static tarsia_status exact(struct contest *contest, tarsia_error *error) {
    TRY(solve_skyline(contest, error));
    contest_start_search(contest);
    return solve_exact(contest, contest->effort, error);
}

// Windows find good plans, but only a search of the whole can raise the bound, so they take turns.
static tarsia_status search(struct contest *contest, tarsia_error *error) {
    const size_t count = contest->layout->block_count;
    contest_start_search(contest);
    if (count <= MOST_BLOCKS_WITHOUT_WINDOWS) {
        return solve_exact(contest, contest->effort, error);
    }
    uint64_t steps = FIRST_WINDOW_STEPS_PER_BLOCK * (uint64_t)count;
    for (; contest_is_open(contest); steps = min_count(2 * steps, contest->effort)) {
        TRY(solve_windows(contest, steps, error));
        TRY(solve_exact(contest, steps, error));
    }
    return TARSIA_OK;
}

static tarsia_status portfolio(struct contest *contest, tarsia_error *error) {
    const unsigned methods = FIT_FIRST | FIT_WIC | FIT_SOMAS;
    const bool fits_last = contest->layout->block_count >= FEWEST_BLOCKS_TO_FIT_LAST;
    TRY(try_sweep(contest, error));
    if (contest_is_won(contest)) {
        return TARSIA_OK;
    }
    TRY(solve_skyline(contest, error));
    TRY(fits_last ? search(contest, error) : solve_fit(contest, methods, error));
    return fits_last ? solve_fit(contest, methods, error) : search(contest, error);
}

static const struct solver solvers[] = {
    {"portfolio", portfolio}, {"bump", bump},
    {"first-fit", first_fit}, {"wic", wic},
    {"somas", somas},         {"skyline", solve_skyline},
    {"sweep", sweep},         {"exact", exact},
};

const char *tarsia_plan_solver_name(size_t index) {
    return index < COUNT_OF(solvers) ? solvers[index].name : NULL;
}

tarsia_status solver_find(const char *name, const struct solver **solver, tarsia_error *error) {
    for (*solver = solvers; *solver < solvers + COUNT_OF(solvers); (*solver)++) {
        if (name == NULL || strcmp(name, (*solver)->name) == 0) {
            return TARSIA_OK;
        }
    }
    error_format(error, TARSIA_INVALID_ARGUMENT, "expected one of the solvers");
    for (size_t index = 0; index < COUNT_OF(solvers); index++) {
        error_append(error, " %s,", solvers[index].name);
    }
    error_append(error, " found '%s'", name);
    return TARSIA_INVALID_ARGUMENT;
}
