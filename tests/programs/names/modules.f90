! Each kind of Fortran procedure. It is compiled, and never run.
module mesh
  private
  public :: refine, split, sink
  integer, volatile :: sink
  interface
    module subroutine split(n)
      integer :: n
    end subroutine
  end interface
contains
  subroutine refine(n)
    integer :: n, i
    call swap(n)
    call secret(n)
    !$omp parallel do
    do i = 1, n
      sink = sink + i
    end do
  contains
    subroutine swap(k)
      integer :: k
      sink = sink * k
    end subroutine
  end subroutine

  subroutine secret(n)
    integer :: n
    sink = sink - n
  end subroutine
end module

submodule (mesh) partition
contains
  module subroutine split(n)
    integer :: n
    sink = sink / n
  end subroutine
end submodule

subroutine solve(n)
  use mesh
  integer :: n, i
  !$omp parallel do
  do i = 1, n
    sink = sink + 2 * i
  end do
end subroutine

program heat
  use mesh
  call refine(sink)
  call split(sink)
  call solve(3)
  call report
contains
  subroutine report
    print *, sink
  end subroutine
end program
