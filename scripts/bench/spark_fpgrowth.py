"""Count the frequent itemsets of a file with Spark's FPGrowth (PFP), on this machine only."""

import argparse
import os
import tempfile

from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession, functions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("min_count", type=int)
    parser.add_argument("--cores", type=int, required=True)
    parser.add_argument("--heap", required=True)
    options = parser.parse_args()
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = (
        SparkSession.Builder()
        .master(f"local[{options.cores}]")
        .config("spark.driver.memory", options.heap)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.local.dir", tempfile.gettempdir())
        # The search recurses once for each item of a basket.
        .config("spark.driver.extraJavaOptions", "-Xss64m")
        .getOrCreate()
    )
    items = functions.array_distinct(functions.split(functions.trim("value"), " "))
    baskets = spark.read.text(options.path).select(items.alias("items")).cache()
    # Half a basket below the count, because Spark rounds a product of floats up.
    support = (options.min_count - 0.5) / baskets.count()
    # Many small groups of items give Spark its best chance to stay within its heap.
    model = FPGrowth(minSupport=support, numPartitions=32 * options.cores).fit(baskets)
    print(model.freqItemsets.count())
    spark.stop()


if __name__ == "__main__":
    main()
