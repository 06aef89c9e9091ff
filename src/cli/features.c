/* The one table of features. At each stage of a plan and each moment of a run, they are called in
 * this order; see base/feature.h. */
#include "agents/command_line.h"
#include "cache/cache.h"
#include "copies/copies.h"
#include "doctor/diagnose.h"
#include "draft/mounts.h"
#include "files/files.h"
#include "git/rules.h"
#include "keys/credential.h"
#include "learn/observe.h"
#include "limits/cgroup.h"
#include "locks/locks.h"
#include "net/network.h"
#include "records/registration.h"
#include "steer/grant.h"
#include "tools/tools.h"
#include "upkeep/housekeeping.h"
#include "watch/freeze.h"
#include "watch/watched.h"

const struct feature *const features[] = {
    &agents_feature,
    &doctor_feature,
    &limits_feature,
    &records_feature, /* before anything is made for the repo, so that forget cannot remove it */
    &net_feature,
    &gateways_feature, /* before keys, for which it reads the user's settings */
    &keys_feature,
    &watch_feature,
    &freeze_feature,
    &draft_feature, /* before git, whose folders it stands in for */
    &git_feature,
    &copies_feature,
    &tools_feature, /* after copies, whose scrubbed files it reads */
    &cache_feature,
    &learn_feature,
    &upkeep_feature,
    &steer_feature,
    &locks_feature, /* late, so that it sees all that the others have asked for */
    &files_feature, /* last, since a file goes only where no other rule has a say */
    NULL,
};
