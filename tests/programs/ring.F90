! A ring with a wildcard receive, in the binding that BINDING names.
module passing
contains
  subroutine pass_on()
#if BINDING == 3
    use mpi_f08
    type(MPI_Request) :: request
#elif BINDING == 2
    use mpi
    integer :: request
#else
    include 'mpif.h'
    integer :: request
#endif
    integer :: rank, ranks, got, total, error
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, request, error)
    call MPI_Send(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 0, MPI_COMM_WORLD, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Allreduce(got, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (rank == 0) print '(i0)', total
    call MPI_Finalize(error)
  end subroutine
end module

program ring
  use passing
  call pass_on()
end program
