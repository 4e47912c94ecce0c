"""Work on other processes and on a Dask cluster."""
