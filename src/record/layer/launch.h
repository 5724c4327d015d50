/* Names the launch that a process belongs to, without a word to other ranks: a rank that is not
 * recorded would never answer. */
#include <sys/socket.h>

enum { LONGEST_LAUNCH = 512 };

static const char *variable_or(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value ? value : otherwise;
}

/* MPICH's launcher puts no name in the environment, but each of its proxies is told where it listens. */
static void name_hydra_launch(char name[LONGEST_LAUNCH]) {
  struct ucred proxy;
  int channel = atoi(variable_or("PMI_FD", "-1"));
  if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &proxy, &(socklen_t){sizeof proxy}) != 0) return;
  char path[64], *word = NULL;
  snprintf(path, sizeof path, "/proc/%d/cmdline", (int)proxy.pid);
  FILE *arguments = fopen(path, "re");
  if (!arguments) return;
  size_t room = 0;
  for (int is_wanted = 0; getdelim(&word, &room, 0, arguments) > 0;) {
    size_t length = strlen(name);
    if (is_wanted) snprintf(name + length, LONGEST_LAUNCH - length, "%s ", word);
    is_wanted = strcmp(word, "--control-port") == 0 || strcmp(word, "--pgid") == 0;
  }
  free(word);
  fclose(arguments);
}

/* The name is empty where the launcher is unknown. */
static void name_launch(char name[LONGEST_LAUNCH]) {
  const char *given = variable_or("PMIX_NAMESPACE", variable_or("PALS_APID", getenv("FLUX_JOB_ID")));
  const char *step = getenv("SLURM_STEP_ID");
  *name = 0;
  if (getenv("MPI_LOCALRANKID")) {
    name_hydra_launch(name);
  } else if (given) {
    snprintf(name, LONGEST_LAUNCH, "%s", given);
  } else if (step) {
    const char *job = variable_or("SLURM_JOB_ID_HET_GROUP_0", variable_or("SLURM_JOB_ID", ""));
    snprintf(name, LONGEST_LAUNCH, "%s.%s.%s", job, step, variable_or("SLURM_RESTART_COUNT", "0"));
  }
}
