/* The gate keeps our signal's handler in place, and lets the program believe in its own. */

int sigaction(int number, const struct sigaction *wanted, struct sigaction *old) {
  if (number != SAMPLE_SIGNAL || !hooks.has_signal) return ORIGINAL(sigaction)(number, wanted, old);
  struct sigaction before = hooks.programs_action;
  int is_borrowed = getpid() != hooks.process;
  if (wanted && !is_borrowed) hooks.programs_action = *wanted;
  int result = is_borrowed ? ORIGINAL(sigaction)(number, wanted, NULL) : 0;
  if (old) *old = before;
  return result;
}

static sighandler_t note_handler(sighandler_t handler, int flags) {
  struct sigaction old;
  sigaction(SAMPLE_SIGNAL, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old);
  return old.sa_handler;
}

sighandler_t signal(int number, sighandler_t handler) {
  if (number != SAMPLE_SIGNAL || !hooks.has_signal) return ORIGINAL(signal)(number, handler);
  return note_handler(handler, SA_RESTART);
}

/* What `signal` becomes under a strict C standard. */
sighandler_t __sysv_signal(int number, sighandler_t handler) {
  if (number != SAMPLE_SIGNAL || !hooks.has_signal) return ORIGINAL(__sysv_signal)(number, handler);
  return note_handler(handler, (int)SA_RESETHAND | SA_NODEFER);
}

/* Whoever blocks this one too means all signals, and not ours in particular. */
static int blocks_all(int how, const sigset_t *set) { return how != SIG_UNBLOCK && sigismember(set, SIGWINCH); }

/* A thread that blocked our signal would get no samples, and would find it pending in `sigwait` or `ppoll`. */
static int change_mask(__typeof__(sigprocmask) *original, int how, const sigset_t *wanted, sigset_t *old) {
  if (!wanted) return original(how, NULL, old);
  sigset_t set = *wanted;
  if (hooks.has_signal && !program_handles_signal() && blocks_all(how, &set)) sigdelset(&set, SAMPLE_SIGNAL);
  int is_named = sigismember(&set, SAMPLE_SIGNAL);
  if (self.life && (is_named || how == SIG_SETMASK)) self.life->is_deaf = is_named && how != SIG_UNBLOCK;
  return original(how, &set, old);
}

int sigprocmask(int how, const sigset_t *wanted, sigset_t *old) {
  return change_mask(ORIGINAL(sigprocmask), how, wanted, old);
}

int pthread_sigmask(int how, const sigset_t *wanted, sigset_t *old) {
  return change_mask(ORIGINAL(pthread_sigmask), how, wanted, old);
}
