/* Follows a stream of frames, which may skip ahead to any key frame, and shows its latest sample in a model.
 */
#pragma once

#include "base/buf.h"
#include "model/model.h"

struct follower;

struct follower *follower_new(void);
void follower_free(struct follower *follower);
/* Takes the whole frames that are left in the cursor, and fails it on anything else. It touches no model. */
void follower_add(struct follower *follower, struct cursor *frames);
/* False if there is no whole sample. */
bool follower_show(struct follower *follower, struct model *model);
