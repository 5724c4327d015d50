! On two ranks, in the binding that BINDING names: collectives in place, a put, a file, and polls at two sites.
program facts
#if BINDING == 3
  use iso_c_binding, only: c_ptr
  use mpi_f08
  type(c_ptr) :: base
  type(MPI_Win) :: window
  type(MPI_File) :: file
#elif BINDING == 2
  use mpi
  integer(MPI_ADDRESS_KIND) :: base
  integer :: window, file
#else
  include 'mpif.h'
  integer(MPI_ADDRESS_KIND) :: base
  integer :: window, file
#endif
  integer :: rank, error, i, numbers(8) = 0, others(8) = 0
  integer(MPI_ADDRESS_KIND) :: bytes = 64, place = 3
  integer(MPI_OFFSET_KIND) :: offset = 40
  character(20) :: name = 'numbers.dat'
  logical :: is_found

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Allgatherv(MPI_IN_PLACE, 99, MPI_DATATYPE_NULL, numbers, [1, 2], [0, 4], MPI_INTEGER, MPI_COMM_WORLD, error)
  call MPI_Gather(numbers, 3, MPI_INTEGER, others, 3, MPI_INTEGER, 1, MPI_COMM_WORLD, error)

  do i = 1, 3
    call MPI_Iprobe(1 - rank, 0, MPI_COMM_WORLD, is_found, MPI_STATUS_IGNORE, error) ! each time
    if (i > 1) call MPI_Iprobe(1 - rank, 0, MPI_COMM_WORLD, is_found, MPI_STATUS_IGNORE, error) ! but the first
  end do

  call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, window, error)
  call MPI_Win_fence(0, window, error)
  if (rank == 0) call MPI_Put(numbers, 5, MPI_INTEGER, 1, place, 5, MPI_INTEGER, window, error)
  call MPI_Win_fence(0, window, error)
  call MPI_Win_free(window, error)

  call MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, error)
  if (rank == 1) call MPI_File_write_at(file, offset, numbers, 7, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  call MPI_File_close(file, error)
  call MPI_Finalize(error)
end program
