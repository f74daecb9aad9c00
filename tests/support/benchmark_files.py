"""Small outputs of MPI benchmarks, with made-up times in the tools' layouts."""

_ALLREDUCE = """
srun -N 4 -n 128 osu_allreduce

# OSU MPI Allreduce Latency Test v7.4
# Datatype: MPI_INT.
# Size       Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations
4                       {}              1.00             99.00        1000
[node7:4711] UCX WARN 2 devices are not available
1024                   {}              1.00             99.00        1000
real 0.81
"""
_RUNS = [("7.50", "20.00"), ("7.25", "21.00"), ("9.75", "80.00")]
OSU = f"""Job 4711 starts at 1767225600
# OSU MPI Latency Test v5.8
# Size          Latency (us)
8                       1.25
1048576                90.50
1767225601
# OSU MPI Bandwidth Test v5.8
# Size      Bandwidth (MB/s)
8                      32.00
1048576             12000.00
srun -N 2 --ntasks-per-node=4 osu_mbw_mr
# OSU MPI Multiple Bandwidth / Message Rate Test v5.8
# [ pairs: 4 ] [ window size: 64 ]
# Size                  MB/s        Messages/s
8                      80.00       10000000.00
{"".join(_ALLREDUCE.format(*times) for times in _RUNS)}
srun -N 4 -n 128 osu_barrier
# OSU MPI Barrier Latency Test v5.8
# Avg Latency(us)
             6.50
End time: 1767225700
"""
IMB = """#    Intel(R) MPI Benchmarks 2021.3, MPI-1 part
#---------------------------------------------------
# Benchmarking PingPong
# #processes = 2
# ( 6 additional processes waiting in MPI_Barrier)
#---------------------------------------------------
       #bytes #repetitions      t[usec]   Mbytes/sec
            0         1000         0.50         0.00
         1024         1000         0.75      1365.33

# Benchmarking Bcast
# #processes = 4
# ( 4 additional processes waiting in MPI_Barrier)
       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
            8         1000         1.00         2.00         1.50

# Benchmarking Bcast
# #processes = 8
       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
            8         1000         2.00         4.00         3.25
      4194304 out-of-mem.; needed X= 4.001 GB; use flag "-mem X"

# All processes entering MPI_Finalize
"""
NETGAUGE = """# Info:   (0): Netgauge v2.4.6 MPI enabled (P=2) (./netgauge -m mpi -x one_one )
1 bytes \t -> 1.90 us \t == 4.00 Mbit/s
1024 bytes \t -> 3.50 us \t == 2048.00 Mbit/s
"""
TABLE = """operation,algorithm,nodes,ranks_per_node,bytes,time_us
pingpong,,2,1,8,1.25
pingpong,,2,1,1048576,90.5
allreduce,,4,32,4,7.5
"""
