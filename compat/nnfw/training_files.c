// Checkpoints, and trained models.
#include "session.h"

struct export {
    const tarsia_trainer *trainer;
    tarsia_export_options options;
};

static tarsia_status produce_model(const void *subject, tarsia_write_function write, void *context,
                                   tarsia_error *error) {
    const struct export *export = subject;
    return tarsia_trainer_export(export->trainer, &export->options, write, context, error);
}

static tarsia_status produce_checkpoint(const void *trainer, tarsia_write_function write,
                                        void *context, tarsia_error *error) {
    return tarsia_trainer_save(trainer, NULL, write, context, error);
}

NNFW_STATUS nnfw_train_export_circle(nnfw_session *session, const char *path) {
    REQUIRE_ARGUMENT(session, path);
    REQUIRE_STATE(session, STATE_FINISHED_TRAINING);
    const struct export export = {session->training.trainer, {.format = "circle"}};
    return file_replace(session, path, produce_model, &export);
}

NNFW_STATUS nnfw_train_export_circleplus(nnfw_session *session, const char *file_path) {
    REQUIRE_ARGUMENT(session, file_path);
    REQUIRE_STATE(session, STATES_TRAINING);
    const struct export export = {
        session->training.trainer,
        {.format = "circle", .with_training_options = true, .epochs = session->training.epochs},
    };
    return file_replace(session, file_path, produce_model, &export);
}

NNFW_STATUS nnfw_train_export_checkpoint(nnfw_session *session, const char *path) {
    REQUIRE_ARGUMENT(session, path);
    REQUIRE_STATE(session, STATE_FINISHED_TRAINING);
    return file_replace(session, path, produce_checkpoint, session->training.trainer);
}

NNFW_STATUS nnfw_train_import_checkpoint(nnfw_session *session, const char *path) {
    REQUIRE_ARGUMENT(session, path);
    REQUIRE_STATE(session, STATES_TRAINING);
    return session_outcome(session, tarsia_trainer_restore_file(session->training.trainer, path,
                                                                NULL, &session->error));
}
