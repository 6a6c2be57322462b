// The whole public API. Each header below also stands alone.
#ifndef TARSIA_TARSIA_H
#define TARSIA_TARSIA_H

#include "tarsia/backend.h"
#include "tarsia/base.h"
#include "tarsia/catalog.h"
#include "tarsia/custom.h"
#include "tarsia/graph.h"
#include "tarsia/metadata.h"
#include "tarsia/micro.h"
#include "tarsia/model.h"
#include "tarsia/package.h"
#include "tarsia/placement.h"
#include "tarsia/plan.h"
#include "tarsia/program.h"
#include "tarsia/quantize.h"
#include "tarsia/session.h"
#include "tarsia/tensor.h"
#include "tarsia/train.h"

#endif
