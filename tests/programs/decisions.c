/* Usage: decisions SCENE early|late|killed SHIFT, on 3 ranks. Rank r plays the part (r + SHIFT) % 3.
 * Files, which MPI does not see, decide each race: one way for `early`, and the other for `late`. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int part, shift, is_late, is_killed, data[8];

static int rank_of(int other) { return (other + 3 - shift) % 3; }

static void give_sign(const char *name) { fclose(fopen(name, "w")); }

static void await_sign(const char *name) {
  while (access(name, F_OK)) usleep(1000);
}

static void tell(int other, int count) { MPI_Send(data, count, MPI_INT, rank_of(other), 0, MPI_COMM_WORLD); }

static void hear(int other) { MPI_Recv(data, 8, MPI_INT, rank_of(other), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

/* One sender's timing decides which of two communicators is served first. A harmless race follows. */
static void turns(void) {
  MPI_Comm comms[2] = {MPI_COMM_NULL, MPI_COMM_WORLD};
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[0]);
  if (part == 1 && is_late) await_sign("tried.sign");
  for (int turn = 1; part == 1 && turn >= 0; turn--) MPI_Send(data, 1, MPI_INT, rank_of(0), 0, comms[turn]);
  for (int taken = 0, tries = 0, found; part == 0 && taken < 2; taken += found, tries++) {
    do {
      MPI_Iprobe(rank_of(1), 0, comms[tries % 2], &found, MPI_STATUS_IGNORE); /* in turn */
    } while (!found && (tries > 0 || !is_late));
    give_sign("tried.sign");
    if (found) MPI_Recv(data, 1, MPI_INT, rank_of(1), 0, comms[tries % 2], MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (part == is_late) await_sign("taken.sign");
  if (part < 2) tell(2, 1);
  for (int i = 0; part == 2 && i < 2; i++) {
    MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* harmless */
    give_sign("taken.sign");
  }
}

/* A loop that only waits, with naps if it is late, and with its first poll on a line of its own. */
static void spin(void) {
  MPI_Request request;
  int found = 0;
  if (part == 1 && is_late) await_sign("tried.sign"), usleep(100000);
  if (part == 1) tell(0, 1);
  if (part == 0) {
    MPI_Irecv(data, 1, MPI_INT, rank_of(1), 0, MPI_COMM_WORLD, &request);
    MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    give_sign("tried.sign");
    for (; !found; is_late && usleep(1000)) MPI_Test(&request, &found, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (part == 0 && is_killed) _exit(1);
  if (part == 0) tell(2, 1);
  if (part == 2) hear(0);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* Whether a send was complete when it was tested shows only later, and on another rank. */
static void memory(void) {
  MPI_Request request;
  int done = 0;
  if (part == 0) {
    MPI_Issend(data, 1, MPI_INT, rank_of(1), 0, MPI_COMM_WORLD, &request);
    do {
      MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* remembered */
    } while (!done && !is_late);
    give_sign("tried.sign");
    if (!done) MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (part == 1 && is_late) await_sign("tried.sign");
  if (part == 1) hear(0);
  MPI_Bcast(&done, 1, MPI_INT, rank_of(0), MPI_COMM_WORLD);
  if (part == 1) tell(2, 1 + done);
  if (part == 2) hear(1);
}

static void draw(MPI_Win window, int place, int *ticket) {
  static const int one = 1;
  MPI_Fetch_and_op(&one, ticket, MPI_INT, rank_of(0), place, MPI_SUM, window); /* ticket */
}

static void draw_under_lock(MPI_Win window, int place) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank_of(0), 0, window);
  draw(window, place, data);
  MPI_Win_unlock(rank_of(0), window);
}

/* Two ranks draw tickets, and nothing but the tickets differs. */
static void tickets(MPI_Win window) {
  if (part == 1 + is_late) await_sign("drawn.sign");
  if (part > 0) draw_under_lock(window, 0);
  if (part > 0) give_sign("drawn.sign");
}

/* They draw within one epoch, so that no time shows who was first. The ticket is the size of a message. */
static void shares(MPI_Win window) {
  int ticket = 0;
  MPI_Win_fence(0, window);
  if (part == 1 + is_late) await_sign("drawn.sign");
  if (part > 0) draw(window, 0, &ticket);
  if (part > 0) give_sign("drawn.sign");
  MPI_Win_fence(0, window);
  if (part > 0) tell(0, ticket);
  for (int other = 1; part == 0 && other < 3; other++) hear(other);
}

/* Each draw has a place of its own, or follows the other's by a message, a barrier or a fence. */
static void orderly(MPI_Win window) {
  if (part > 0) draw_under_lock(window, part);
  if (part == 2) hear(1);
  if (part > 0) draw_under_lock(window, 0);
  if (part == 1) tell(2, 1);
  MPI_Barrier(MPI_COMM_WORLD);
  if (part == 1) draw_under_lock(window, 0);
  for (int drawer = 2; drawer > 0; drawer--) {
    MPI_Win_fence(0, window);
    if (part == drawer) draw(window, 0, data);
  }
  MPI_Win_fence(0, window);
}

/* One rank acts differently of its own accord, in ways that no received message shows. */
static void whims(MPI_Win window) {
  MPI_File file;
  if (part != 1) return;
  MPI_Win_lock(is_late ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, rank_of(0), 0, window); /* whim */
  MPI_Put(data, 1, MPI_INT, rank_of(0), is_late, 1, MPI_INT, window);                  /* whim */
  MPI_Win_unlock(rank_of(0), window);
  MPI_File_open(MPI_COMM_SELF, "output", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write(file, data, 1 + is_late, MPI_INT, MPI_STATUS_IGNORE); /* whim */
  MPI_File_close(&file);
  MPI_Send(data, 0, MPI_INT, rank_of(2), 7 + is_late, MPI_COMM_WORLD); /* whim */
}

/* Two ranks access rank 0 in no fixed order. Each pair of accesses has cells of its own. */
static void pairs(MPI_Win window) {
  int target = rank_of(0), *result = data + 4;
  if (part == 0) return;
  if (part == 1 + is_late) await_sign("accessed.sign");
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
  if (part == 1) MPI_Put(data, 4, MPI_INT, target, 0, 4, MPI_INT, window);
  if (part == 2) MPI_Get(result, 1, MPI_INT, target, 3, 1, MPI_INT, window);      /* overlaps */
  if (part == 2) MPI_Get(result + 1, 1, MPI_INT, target, 4, 1, MPI_INT, window);  /* lies beside it */
  MPI_Put(&part, 1, MPI_INT, target, 5, 1, MPI_INT, window);                      /* overwrites */
  MPI_Accumulate(&part, 1, MPI_INT, target, 6, 1, MPI_INT, MPI_SUM, window);      /* commutes */
  MPI_Accumulate(&part, 1, MPI_INT, target, 7, 1, MPI_INT, MPI_REPLACE, window);  /* replaces */
  MPI_Op mixed = part == 1 ? MPI_SUM : MPI_MAX;
  MPI_Accumulate(&part, 1, MPI_INT, target, 8, 1, MPI_INT, mixed, window);        /* mixes */
  MPI_Fetch_and_op(data, result + 2, MPI_INT, target, 9, MPI_NO_OP, window);      /* only reads */
  MPI_Win_unlock(target, window);
  give_sign("accessed.sign");
}

/* Two ranks put at one displacement, into alternate cells. */
static void combs(MPI_Win window) {
  MPI_Datatype comb;
  MPI_Type_create_indexed_block(2, 1, (int[]){part, part + 2}, MPI_INT, &comb);
  MPI_Type_commit(&comb);
  MPI_Win_fence(0, window);
  if (part > 0) MPI_Put(data, 2, MPI_INT, rank_of(0), 0, 1, comb, window);
  MPI_Win_fence(0, window);
  MPI_Type_free(&comb);
}

static void work(double seconds) {
  for (clock_t start = clock(); clock() - start < seconds * CLOCKS_PER_SEC;) continue;
}

/* A loop tests two requests in turn until it has both, and spends `handling` on each as it comes. */
static void both(double handling) {
  MPI_Request requests[2];
  int has[2] = {0, 0};
  if (part == 2 - is_late) await_sign("sent.sign");
  if (part > 0) usleep(100000), tell(0, 1), give_sign("sent.sign");
  if (part != 0) return;
  for (int i = 0; i < 2; i++) MPI_Irecv(data + i, 1, MPI_INT, rank_of(1 + i), 0, MPI_COMM_WORLD, requests + i);
  while (!has[0] || !has[1]) {
    int had = has[0] + has[1];
    MPI_Test(requests, has, MPI_STATUS_IGNORE);         /* one of two */
    MPI_Test(requests + 1, has + 1, MPI_STATUS_IGNORE); /* other of two */
    if (handling > 0 && has[0] + has[1] > had) work(handling);
  }
}

/* A loop computes until its message has come, which is sent after 5 turns, or 50. */
static void busy(void) {
  MPI_Request request;
  if (part == 1) await_sign("tried.sign");
  if (part == 1) tell(0, 1);
  if (part == 0) MPI_Irecv(data, 1, MPI_INT, rank_of(1), 0, MPI_COMM_WORLD, &request);
  for (int turn = 0, found = 0; part == 0 && !found; turn++) {
    MPI_Test(&request, &found, MPI_STATUS_IGNORE); /* between work */
    work(0.005);
    if (turn == (is_late ? 50 : 5)) give_sign("tried.sign");
  }
}

/* A rank reads its own window while another puts into it. What it finds is the size of a message. */
static void loads(MPI_Win window) {
  int *cells, has_cells;
  MPI_Win_get_attr(window, MPI_WIN_BASE, &cells, &has_cells);
  if (part == 2) return;
  if (part == is_late) await_sign("accessed.sign");
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank_of(0), 0, window); /* to load */
  if (part == 1) MPI_Put(&part, 1, MPI_INT, rank_of(0), 0, 1, MPI_INT, window);
  int found = cells[0];
  MPI_Win_unlock(rank_of(0), window);
  give_sign("accessed.sign");
  if (part == 0) tell(1, found);
  if (part == 1) hear(0);
}

/* No probe can find anything: nobody sends tag 99, and the answer follows the question. All append to a file. */
static void checks(void) {
  MPI_File file;
  int found;
  if (part == 0) {
    MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    hear(2);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    tell(1, 1), hear(1);
  }
  if (part == 1) hear(0), tell(0, 1);
  if (part == 2) tell(0, 1);
  MPI_File_open(MPI_COMM_WORLD, "output", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_shared(file, &part, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

/* A test of a null request is the only poll. */
static void null(void) {
  MPI_Request none = MPI_REQUEST_NULL;
  MPI_Test(&none, data, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* A probe is tried a few times, for a message that has been sent. */
static void lucky(void) {
  if (part == 1) tell(0, 1), give_sign("sent.sign");
  if (part != 0) return;
  await_sign("sent.sign");
  for (int tries = 0, found = 0; tries < 10 && !found; tries++)
    MPI_Iprobe(rank_of(1), 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  hear(1);
}

static void with_window(void (*scene)(MPI_Win)) {
  MPI_Win window;
  int *cells;
  MPI_Win_allocate(10 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
  memset(cells, 0, 10 * sizeof(int));
  MPI_Barrier(MPI_COMM_WORLD);
  scene(window);
  MPI_Win_free(&window);
}

int main(int argc, char **argv) {
  const char *scene = argv[1];
  is_late = !strcmp(argv[2], "late");
  is_killed = !strcmp(argv[2], "killed");
  shift = atoi(argv[3]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &part);
  part = (part + shift) % 3;
  if (!strcmp(scene, "turns")) turns();
  if (!strcmp(scene, "spin")) spin();
  if (!strcmp(scene, "memory")) memory();
  if (!strcmp(scene, "tickets")) with_window(tickets);
  if (!strcmp(scene, "shares")) with_window(shares);
  if (!strcmp(scene, "orderly")) with_window(orderly);
  if (!strcmp(scene, "whims")) with_window(whims);
  if (!strcmp(scene, "pairs")) with_window(pairs);
  if (!strcmp(scene, "combs")) with_window(combs);
  if (!strcmp(scene, "both")) both(0);
  if (!strcmp(scene, "handled")) both(0.2);
  if (!strcmp(scene, "busy")) busy();
  if (!strcmp(scene, "loads")) with_window(loads);
  if (!strcmp(scene, "checks")) checks();
  if (!strcmp(scene, "null")) null();
  if (!strcmp(scene, "lucky")) lucky();
  return MPI_Finalize();
}
