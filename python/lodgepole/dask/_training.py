"""A fit on Dask's workers, which this process coordinates."""

import logging
from collections.abc import Mapping
from typing import Any

from distributed import Client

from lodgepole import cluster
from lodgepole._errors import WorkerError
from lodgepole._estimator import Estimator
from lodgepole.dask._partitions import Arguments, partitions
from lodgepole.dask._placement import ATTEMPTS, Placement
from lodgepole.dask._site import Settings


def fit(
    estimator: Estimator,
    client: Client,
    sets: Mapping[str, Arguments],
    layout: str,
    copies: bool | None,
    **arguments: Any,
) -> None:
    """Learns from the first of the sets, and scores the rest. `arguments` are those of `lodgepole.cluster.fit`."""
    for attempt in range(1, ATTEMPTS + 1):
        settings = Settings(cluster.new_token(), estimator.n_jobs)
        tables = {name: partitions(client, name, each) for name, each in sets.items()}
        with Placement(client, tables, settings) as placement:
            addresses = placement.start()
            keeps_copies = not placement.can_recompute() and len(addresses) > 1 if copies is None else copies
            rows, *eval_set = placement.held
            if keeps_copies:
                placement.forgo_recomputing()
            on_shortage = None if keeps_copies else placement.replace
            workers = cluster.Cluster(addresses, token=settings.token, layout=layout, on_shortage=on_shortage)
            try:
                cluster.fit(estimator, rows, workers, eval_set=eval_set, **arguments)
                return
            except WorkerError as error:
                # The launcher cannot recover before it has listed the partitions, nor once a copy has gone too.
                if attempt == ATTEMPTS or placement.has_recomputed or not placement.has_lost_a_site():
                    raise
                logging.getLogger("lodgepole").warning("starting the fit again: %s", error)
