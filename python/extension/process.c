// What the whole process shares: forks, and Ctrl-C.
#include "core.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

// ---- Forks ----

static unsigned generation;
static unsigned long main_thread;

unsigned process_generation(void) {
    return generation;
}

// ---- Ctrl-C ----

static PyObject *get_handler;     // signal.getsignal, without its slow wrapper
static PyObject *default_handler; // the one that raises KeyboardInterrupt
static struct sigaction python_action;
static _Atomic(tarsia_session *) running_session;
static atomic_int active_handlers;

static void interrupt(int number) {
    atomic_fetch_add(&active_handlers, 1);
    PyErr_SetInterruptEx(number);
    tarsia_session *session = atomic_load(&running_session);
    if (session != NULL) {
        tarsia_session_cancel(session);
    }
    atomic_fetch_sub(&active_handlers, 1);
}

// A program with a handler of its own may mean to go on, so its runs are left to finish.
static bool would_raise_interrupt(void) {
    if (PyThread_get_thread_ident() != main_thread) {
        return false;
    }
    PyObject *handler = PyObject_CallFunction(get_handler, "i", SIGINT);
    const bool is_default = handler == default_handler;
    if (handler == NULL) {
        PyErr_Clear();
    }
    Py_XDECREF(handler);
    return is_default;
}

static void catch_interrupts(tarsia_session *session) {
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_ONSTACK};
    sigemptyset(&action.sa_mask);
    atomic_store(&running_session, session);
    sigaction(SIGINT, &action, &python_action);
}

static void leave_interrupts(void) {
    sigaction(SIGINT, &python_action, NULL);
    atomic_store(&running_session, NULL);
    // A handler on another thread may still hold the session.
    while (atomic_load(&active_handlers) != 0) {
        sched_yield();
    }
}

tarsia_status run_interruptibly(tarsia_session *session, tarsia_error *error) {
    const bool is_interruptible = would_raise_interrupt();
    if (is_interruptible) {
        catch_interrupts(session);
    }
    PyThreadState *thread = PyEval_SaveThread();
    const tarsia_status status = tarsia_session_run(session, error);
    PyEval_RestoreThread(thread);
    if (is_interruptible) {
        leave_interrupts();
    }
    return status;
}

// ---- Starting ----

// This comes before Python's own hooks, which may already drop sessions.
static void enter_child(void) {
    generation++;
    main_thread = (unsigned long)pthread_self();
    atomic_store(&active_handlers, 0);
    if (atomic_load(&running_session) != NULL) {
        leave_interrupts();
    }
}

static PyObject *watch_interrupts(struct handle *Py_UNUSED(handle), PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "kOO", &main_thread, &get_handler, &default_handler)) {
        main_thread = 0;
        return NULL;
    }
    Py_INCREF(get_handler);
    Py_INCREF(default_handler);
    Py_RETURN_NONE;
}

bool process_watch(void) {
    if (pthread_atfork(NULL, NULL, enter_child) != 0) {
        PyErr_NoMemory();
        return false;
    }
    return true;
}

const struct function process_functions[] = {
    {"watch_interrupts", watch_interrupts, KIND_NONE, false},
    {0},
};
