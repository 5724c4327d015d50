# ranklens run examples/study.yml
main:
  tasks: [solver, amg, modules.compatibility_score.compat_task, diff]
  rsm_use_nn_solver: true
  compat_pairs:
    - solver:sweep,solver:assemble

solver:
  data: counters.csv
  tasks: [modules.resource_score.compute_rsm_task_all_regions, viz.sunburst.sunburst]

amg:
  data: runs/amg
  tasks: [races]
