/* usage: racing_sites SEED ROUNDS all | racing_sites SEED ROUNDS either|both SITE SITE. For 3 to 8 ranks.
 *
 * Sixteen sites race, each in a way and on a rank that the seed picks; the seed 0 takes each way once. The answer holds how
 * all came out, or either of two, or whether both ended on an odd value. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* GCC takes MPICH's `MPI_STATUSES_IGNORE` for an array that is too small. */
#pragma GCC diagnostic ignored "-Wstringop-overflow"

enum { SITES = 16, MOST_RANKS = 8 };
enum way {
  RECEIVE, ANY_TAG, POSTED, PROBE, MATCHED_PROBE, POLL, MATCHED_POLL, WAIT_ANY,
  WAIT_SOME, TEST_ANY, TEST_SOME, TEST, CANCEL, PERSISTENT, EXCHANGE, INSPECT, WAYS
};

static int rank, size;
static unsigned long outcome;

static unsigned long mix(unsigned long hash, unsigned long word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15u + 1;
  return hash ^ hash >> 29;
}

/* Its lowest bit is that of what came last. */
static void note(int what) { outcome = mix(outcome, what) << 1 | (what & 1); }

static int poll_failed(void) { return note(-1), usleep(20), 1; }

static void post_all(MPI_Comm comm, int tag, int *values, MPI_Request *requests) {
  for (int peer = 1; peer < size; peer++) MPI_Irecv(&values[peer], 1, MPI_INT, peer, tag, comm, &requests[peer]);
  requests[0] = MPI_REQUEST_NULL;
}

/* Rank 0 of the communicator takes a message from each other. A macro, so that each site has lines of its own. */
#define TAKE_ALL(way, comm, tag)                                                                                        \
  int value, flag, count, values[MOST_RANKS], indices[MOST_RANKS];                                                      \
  MPI_Request requests[MOST_RANKS];                                                                                     \
  MPI_Status status;                                                                                                    \
  MPI_Message message;                                                                                                  \
  if (way >= WAIT_ANY && way <= TEST || way == INSPECT) post_all(comm, tag, values, requests);                          \
  if (way == PERSISTENT) MPI_Recv_init(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, requests);                        \
  for (int taken = 1; taken < size; taken += count) {                                                                   \
    count = 1;                                                                                                          \
    switch (way) {                                                                                                      \
      case RECEIVE: MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, MPI_STATUS_IGNORE); break;                  \
      case ANY_TAG: MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status); break;                    \
      case POSTED:                                                                                                      \
        count = size - 1;                                                                                               \
        for (int i = 0; i < count; i++) MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, &requests[i]);     \
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);                                                              \
        value = values[0];                                                                                              \
        break;                                                                                                          \
      case PROBE:                                                                                                       \
        MPI_Probe(MPI_ANY_SOURCE, tag, comm, &status);                                                                  \
        MPI_Recv(&value, 1, MPI_INT, status.MPI_SOURCE, tag, comm, &status);                                            \
        break;                                                                                                          \
      case MATCHED_PROBE:                                                                                               \
        MPI_Mprobe(MPI_ANY_SOURCE, tag, comm, &message, &status);                                                       \
        MPI_Mrecv(&value, 1, MPI_INT, &message, &status);                                                               \
        break;                                                                                                          \
      case POLL:                                                                                                        \
        do MPI_Iprobe(MPI_ANY_SOURCE, tag, comm, &flag, &status); while (!flag && poll_failed());                       \
        MPI_Recv(&value, 1, MPI_INT, status.MPI_SOURCE, tag, comm, &status);                                            \
        break;                                                                                                          \
      case MATCHED_POLL:                                                                                                \
        do MPI_Improbe(MPI_ANY_SOURCE, tag, comm, &flag, &message, &status); while (!flag && poll_failed());            \
        MPI_Imrecv(&value, 1, MPI_INT, &message, requests);                                                             \
        MPI_Wait(requests, &status);                                                                                    \
        break;                                                                                                          \
      case WAIT_ANY: MPI_Waitany(size, requests, &value, &status); break;                                               \
      case WAIT_SOME:                                                                                                   \
        MPI_Waitsome(size, requests, &count, indices, MPI_STATUSES_IGNORE);                                             \
        value = 8 * count + indices[0];                                                                                 \
        break;                                                                                                          \
      case TEST_ANY: do MPI_Testany(size, requests, &value, &flag, &status); while (!flag && poll_failed()); break;     \
      case TEST_SOME:                                                                                                   \
        do MPI_Testsome(size, requests, &count, indices, MPI_STATUSES_IGNORE); while (!count && poll_failed());         \
        value = 8 * count + indices[0];                                                                                 \
        break;                                                                                                          \
      case TEST:                                                                                                        \
      case INSPECT:                                                                                                     \
        for (value = 0, flag = 0; !flag;) {                                                                             \
          value = value % (size - 1) + 1;                                                                               \
          if (requests[value] == MPI_REQUEST_NULL) continue;                                                            \
          way == TEST ? MPI_Test(&requests[value], &flag, &status) : MPI_Request_get_status(requests[value], &flag, &status); \
          if (!flag) poll_failed();                                                                                     \
        }                                                                                                               \
        MPI_Wait(&requests[value], &status);                                                                            \
        break;                                                                                                          \
      case CANCEL:                                                                                                      \
        MPI_Irecv(&value, 1, MPI_INT, taken, tag, comm, requests);                                                      \
        usleep(30);                                                                                                     \
        MPI_Iprobe(MPI_PROC_NULL, tag, comm, &flag, &status);                                                           \
        MPI_Cancel(requests);                                                                                           \
        MPI_Wait(requests, &status);                                                                                    \
        MPI_Test_cancelled(&status, &flag);                                                                             \
        if (flag) MPI_Recv(&value, 1, MPI_INT, taken, tag, comm, &status);                                              \
        value = flag;                                                                                                   \
        break;                                                                                                          \
      case PERSISTENT: MPI_Start(requests), MPI_Wait(requests, &status); break;                                         \
      default: MPI_Sendrecv(&tag, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, &status); \
    }                                                                                                                   \
    note(value);                                                                                                        \
  }                                                                                                                     \
  if (way == PERSISTENT) MPI_Request_free(requests)

#define SITE(number) \
  static __attribute__((noinline)) void site_##number(enum way way, MPI_Comm comm, int tag) { TAKE_ALL(way, comm, tag); }

SITE(0)
SITE(1)
SITE(2)
SITE(3)
SITE(4)
SITE(5)
SITE(6)
SITE(7)
SITE(8)
SITE(9)
SITE(10)
SITE(11)
SITE(12)
SITE(13)
SITE(14)
SITE(15)

static void (*const sites[SITES])(enum way, MPI_Comm, int) = {site_0, site_1, site_2,  site_3,  site_4,  site_5,  site_6,  site_7,
                                                              site_8, site_9, site_10, site_11, site_12, site_13, site_14, site_15};

int main(int count, char **words) {
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int seed = atoi(words[1]), rounds = atoi(words[2]);
  MPI_Comm turned[MOST_RANKS];
  for (int root = 0; root < size; root++) MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + size - root) % size, &turned[root]);

  unsigned long outcomes[SITES] = {0};
  for (int turn = 0; turn < rounds * SITES; turn++) {
    int site = turn % SITES, root = mix(mix(seed, site), 1) % size;
    outcome = outcomes[site];
    if (rank == root) sites[site](seed ? mix(seed, site) % WAYS : site, turned[root], site);
    if (rank != root) MPI_Send(&rank, 1, MPI_INT, 0, site, turned[root]);
    outcomes[site] = outcome;
    /* Also, a receive of any tag must not get the next site's message. */
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Allreduce(MPI_IN_PLACE, outcomes, SITES, MPI_UNSIGNED_LONG, MPI_BOR, MPI_COMM_WORLD);

  unsigned long answer = 0;
  for (int site = 0; site < SITES; site++) answer = mix(answer, outcomes[site]);
  if (strcmp(words[3], "all") != 0) {
    unsigned long one = outcomes[atoi(words[4])], other = outcomes[atoi(words[5])];
    answer = strcmp(words[3], "both") == 0 ? one & other & 1 : mix(mix(0, one), other);
  }
  if (rank == 0) printf("answer %lu\n", answer);
  return MPI_Finalize();
}
