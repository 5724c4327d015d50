! Rank 0 prints in which order its wildcards, choices and polls came out.
program replayed
#ifdef F08
  use mpi_f08
  type(MPI_Request) :: requests(2)
#else
  use mpi
  integer :: requests(2)
#endif
  integer :: rank, error, round, i, which, values(2), order
  logical :: is_done
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  order = 0
  do round = 1, 8
    if (rank == 0) then
      do i = 1, 2
        call MPI_Recv(values(i), 1, MPI_INTEGER, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
      end do
      order = mod(3 * order + values(1), 1000003)
      do i = 1, 2
        call MPI_Irecv(values(i), 1, MPI_INTEGER, i, 2, MPI_COMM_WORLD, requests(i), error)
      end do
      call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, error)
      is_done = .false.
      do while (.not. is_done)
        order = mod(3 * order + which, 1000003)
        call MPI_Testall(2, requests, is_done, MPI_STATUSES_IGNORE, error)
      end do
    else
      do i = 1, 2
        call MPI_Send(rank, 1, MPI_INTEGER, 0, i, MPI_COMM_WORLD, error)
      end do
    end if
    call MPI_Barrier(MPI_COMM_WORLD, error)
  end do
  if (rank == 0) print *, order
  call MPI_Finalize(error)
end program
