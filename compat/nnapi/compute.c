// The three ways to start an execution: at once, in a burst, and on a thread with an event.
#include "execution.h"

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution *execution) {
    TRY(execution_begin(execution));
    return execution_run(execution);
}

// ---- Bursts. A compilation keeps its sessions anyway, so a burst has only its rules to keep. ----

struct ANeuralNetworksBurst {
    ANeuralNetworksCompilation *compilation;
    atomic_bool is_busy;
};

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation *compilation,
                                ANeuralNetworksBurst **burst) {
    if (burst == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *burst = NULL;
    TRY(compilation_check_stage(compilation, STAGE_FINISHED));
    *burst = malloc(sizeof(**burst));
    if (*burst == NULL) {
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    atomic_fetch_add(&compilation->references, 1);
    (*burst)->compilation = compilation;
    atomic_init(&(*burst)->is_busy, false);
    return ANEURALNETWORKS_NO_ERROR;
}

void ANeuralNetworksBurst_free(ANeuralNetworksBurst *burst) {
    if (burst != NULL) {
        ANeuralNetworksCompilation_free(burst->compilation);
        free(burst);
    }
}

int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution *execution,
                                          ANeuralNetworksBurst *burst) {
    if (execution == NULL || burst == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    if (execution->compilation != burst->compilation) {
        return ANEURALNETWORKS_BAD_DATA;
    }
    if (atomic_exchange(&burst->is_busy, true)) {
        return ANEURALNETWORKS_BAD_STATE;
    }
    const int result = ANeuralNetworksExecution_compute(execution);
    burst->is_busy = false;
    return result;
}

// ---- Events ----

struct ANeuralNetworksEvent {
    ANeuralNetworksExecution *execution;
    pthread_mutex_t lock; // lets one of the waiters join the thread
    pthread_t thread;
    bool has_thread;
};

static void *run_in_background(void *execution) {
    execution_run(execution);
    return NULL;
}

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution *execution,
                                          ANeuralNetworksEvent **event) {
    if (event == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    *event = NULL;
    ANeuralNetworksEvent *made = calloc(1, sizeof(*made));
    if (made == NULL || pthread_mutex_init(&made->lock, NULL) != 0) {
        free(made);
        return ANEURALNETWORKS_OUT_OF_MEMORY;
    }
    const int result = execution_begin(execution);
    if (result != ANEURALNETWORKS_NO_ERROR) {
        ANeuralNetworksEvent_free(made);
        return result;
    }
    atomic_fetch_add(&execution->references, 1);
    made->execution = execution;
    made->has_thread = pthread_create(&made->thread, NULL, run_in_background, execution) == 0;
    if (!made->has_thread) {
        execution_run(execution); // on the caller's thread, then
    }
    *event = made;
    return ANEURALNETWORKS_NO_ERROR;
}

static void join(ANeuralNetworksEvent *event) {
    pthread_mutex_lock(&event->lock);
    if (event->has_thread) {
        pthread_join(event->thread, NULL);
        event->has_thread = false;
    }
    pthread_mutex_unlock(&event->lock);
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent *event) {
    if (event == NULL) {
        return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    join(event);
    return event->execution->result;
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent *event) {
    if (event != NULL) {
        join(event);
        ANeuralNetworksExecution_free(event->execution);
        pthread_mutex_destroy(&event->lock);
        free(event);
    }
}
