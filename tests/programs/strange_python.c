/* Has the functions of a Python whose version is its argument, and none of its structures.
 * With a word before that, Python is never started. */
#include <mpi.h>
#include <string.h>

static char *version, state[1024];
static int is_started;
char PyCode_Type, PyUnicode_Type;

char *Py_GetVersion(void) { return version; }
int Py_IsInitialized(void) { return is_started; }
void *PyGILState_GetThisThreadState(void) { return state; }
void *PyInterpreterState_Main(void) { return state; }
void *PyInterpreterState_ThreadHead(void *interpreter) { return interpreter; }
void _PyEval_EvalFrameDefault(void) { MPI_Barrier(MPI_COMM_WORLD); }
void solve(void) { MPI_Barrier(MPI_COMM_WORLD); }

int main(int count, char **words) {
  version = words[count - 1];
  is_started = count == 2;
  memset(state, 0x55, sizeof state);
  MPI_Init(NULL, NULL);
  is_started ? _PyEval_EvalFrameDefault() : solve();
  return MPI_Finalize();
}
