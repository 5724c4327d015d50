! Rank 1 is late in phase 1, and rank 0 in phase 2.
program phases
  use mpi
  implicit none
  integer :: rank, step, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do step = 1, 5
    call MPI_Pcontrol(1)
    if (rank == 1) call work(0.04)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Pcontrol(2)
    if (rank == 0) call work(0.04)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Pcontrol(0)
  end do
  call MPI_Finalize(error)
contains
  subroutine work(seconds)
    real, intent(in) :: seconds
    real :: start, now
    call cpu_time(start)
    now = start
    do while (now < start + seconds)
      call cpu_time(now)
    end do
  end subroutine
end program
