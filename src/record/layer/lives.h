/* The gate's list of the program's threads, of which some are born before MPI_Init. */

enum kinship { UNKNOWN_THREAD, PROGRAMS_THREAD, MPIS_THREAD };

static __thread __attribute__((tls_model("initial-exec"))) struct {
  enum kinship kinship;
  struct life *life;
} self;

static pthread_key_t life_key;

static struct life *own_life(void) { return self.life; }

struct hooks hooks = {.lock = PTHREAD_MUTEX_INITIALIZER, .own_life = own_life};

static void add_life(struct life *life) {
  life->id = thread_id();
  life->handle = pthread_self();
  life->link = &hooks.lives;
  life->next = hooks.lives;
  if (life->next) life->next->link = &life->next;
  hooks.lives = life;
}

static void begin_life(struct life *life) {
  sigset_t blocked;
  ORIGINAL(pthread_sigmask)(SIG_BLOCK, NULL, &blocked);
  life->is_deaf = sigismember(&blocked, SAMPLE_SIGNAL);
  self.kinship = PROGRAMS_THREAD;
  self.life = life;
  pthread_setspecific(life_key, life);
  pthread_mutex_lock(&hooks.lock);
  add_life(life);
  if (hooks.born) hooks.born(life);
  pthread_mutex_unlock(&hooks.lock);
}

static void end_life(void *state) {
  struct life *life = state;
  int cancelling;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  pthread_mutex_lock(&hooks.lock);
  if (hooks.ending) hooks.ending(life);
  *life->link = life->next;
  if (life->next) life->next->link = life->link;
  pthread_mutex_unlock(&hooks.lock);
  self.life = NULL;
  free(life);
  pthread_setcancelstate(cancelling, NULL);
}

/* The child has one thread, and nothing of it is recorded unless it goes on to MPI_Init. */
static void forget_lives(void) {
  hooks = (struct hooks){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .own_life = own_life,
                         .has_signal = hooks.has_signal,
                         .process = getpid(),
                         .programs_action = hooks.programs_action};
  if (!self.life) return;
  self.life->sampled = NULL;
  add_life(self.life);
}

static int keeps_lives;

/* The constructor of another library may start threads before ours has run. */
static __attribute__((constructor)) void begin_first_life(void) {
  static int has_begun;
  if (__atomic_exchange_n(&has_begun, 1, __ATOMIC_RELAXED)) return;
  read_settings();
  struct life *life = settings.rate ? calloc(1, sizeof *life) : NULL;
  if (!life || pthread_key_create(&life_key, end_life) != 0) return free(life);
  pthread_atfork(NULL, NULL, forget_lives);
  begin_life(life);
  keeps_lives = 1;
}

static void *live(void *state) {
  struct life *life = state;
  int cancelling;
  /* Otherwise the thread could be cancelled while it holds the lock. */
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
  begin_life(life);
  pthread_setcancelstate(cancelling, NULL);
  return life->routine(life->argument);
}

static void *serve_mpi(void *state) {
  struct life life = *(struct life *)state;
  free(state);
  self.kinship = MPIS_THREAD;
  return life.routine(life.argument);
}

int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
  begin_first_life();
  struct life *life = keeps_lives ? calloc(1, sizeof *life) : NULL;
  if (!life) return ORIGINAL(pthread_create)(handle, attributes, routine, argument);
  life->routine = routine;
  life->argument = argument;
  int is_mpis = self.kinship == MPIS_THREAD || (hooks.is_within_mpi && hooks.is_within_mpi());
  int error = ORIGINAL(pthread_create)(handle, attributes, is_mpis ? serve_mpi : live, life);
  if (error) free(life);
  return error;
}

int dlclose(void *library) {
  void (*closed)(void) = hooks.closed_library;
  if (closed) hooks.closing_library();
  int result = ORIGINAL(dlclose)(library);
  if (closed) closed();
  return result;
}
