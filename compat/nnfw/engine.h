// Makes Tarsia's session, and keeps it in step with what the caller has asked for.
#ifndef TARSIA_NNFW_ENGINE_H
#define TARSIA_NNFW_ENGINE_H

#include "session.h"

// Selects the entry that calls refer to, and gives it the caller's shapes. The model is compiled
// anew, and loses its state, only for another form, or to record or trace for the first time.
NNFW_STATUS engine_update(nnfw_session *session);

// The same, but the first compilation is left to a run if it fails for want of the caller's shapes.
NNFW_STATUS engine_update_or_wait(nnfw_session *session);

// In a prepared session the port's shape follows at once, and the next run compiles anew.
void engine_set_layout(nnfw_session *session, enum side side, size_t index, bool is_channels_first);

// Ends any run. Accepts an engine that was never made.
void engine_release(struct engine *engine);

#endif
