"""`manage.py runworkers`: a supervisor, and worker processes that each run one dequeue loop."""
