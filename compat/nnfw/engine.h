// Makes Tarsia's session, and keeps it in step with what the caller has asked for.
#ifndef TARSIA_NNFW_ENGINE_H
#define TARSIA_NNFW_ENGINE_H

#include "session.h"

// Selects the entry that calls refer to, and gives it the caller's shapes. The model is compiled
// anew, and loses its state, only for another form, or to record or trace for the first time.
NNFW_STATUS engine_update(nnfw_session *session);

// The same, but the first compilation is left to a run if it fails for want of the caller's shapes.
NNFW_STATUS engine_update_or_wait(nnfw_session *session);

// Ends any run. Accepts an engine that was never made.
void engine_release(struct engine *engine);

#endif
