! ring.c in Fortran, with the binding that -DHEADER, -DMODULE or -DF08 chooses.
program ring_of_ranks
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if defined(HEADER)
  include 'mpif.h'
#endif
#if defined(F08)
  type(MPI_Comm) :: ring
  type(MPI_Request) :: send, receive
#else
  integer :: ring, send, receive
#endif
  integer :: me, ranks, next, before, form, step, steps, e
  logical :: done
  double precision :: out(100) = 0, in(100), until
  character(16) :: word

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, e)
  next = mod(me + 1, ranks)
  before = mod(me + ranks - 1, ranks)
  call get_command_argument(1, word)
  read (word, *) steps
  do form = 2, command_argument_count()
    call get_command_argument(form, word)
    do step = 0, steps - 1
      until = MPI_Wtime() + merge(2d-4, 1d-3, me == 0)
      do while (MPI_Wtime() < until)
      end do
      done = word == 'wait'
      call MPI_Isend(out, 100, MPI_DOUBLE_PRECISION, next, step, ring, send, e)
      if (word == 'iprobe') then
        do while (.not. done)
          call MPI_Iprobe(before, step, ring, done, MPI_STATUS_IGNORE, e)
        end do
        call MPI_Recv(in, 100, MPI_DOUBLE_PRECISION, before, step, ring, MPI_STATUS_IGNORE, e)
      else
        call MPI_Irecv(in, 100, MPI_DOUBLE_PRECISION, before, step, ring, receive, e)
        if (done) call MPI_Wait(receive, MPI_STATUS_IGNORE, e)
        do while (.not. done)
          call MPI_Test(receive, done, MPI_STATUS_IGNORE, e)
        end do
      end if
      call MPI_Wait(send, MPI_STATUS_IGNORE, e)
    end do
    call MPI_Allreduce(MPI_IN_PLACE, out, 3, MPI_DOUBLE_PRECISION, MPI_SUM, ring, e)
  end do
  call MPI_Finalize(e)
end program
