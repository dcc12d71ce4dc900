"""Times training and bulk scoring on WikiQA against a stock Bidirectional(GRU) of the same size."""

import common
import numpy as np
import systems
import workloads
from stock_gru import StockGRU

import iarnn_keras as ik
from iarnn_keras.examples import count_pairs

ROUND_COUNT = 2


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--recipes", nargs="+", default=["default", "paper"])
    arguments = parser.parse_args()
    train = [e for e in common.load_split(arguments, "wikiqa", "train") if e.right][:480]
    test = common.load_split(arguments, "wikiqa", "test")[:400]
    dataset, calls = ik.to_dataset(train), workloads.split_in_bulk(test)

    def measure_seconds(model, score_call):
        training, _ = common.time_call(lambda: model.fit(dataset, verbose=0, shuffle=False))
        return training, common.time_call(list, map(score_call, calls))[0]

    rows = []
    for recipe in arguments.recipes:
        models = {}
        for variant in ("IARNN-GATE", "IARNN-WORD", "IARNN-CONTEXT"):
            model = ik.build_ranker(variant, train, recipe=recipe)
            model.compile("adam", ik.losses.Softmax())
            models[variant] = model, systems.wrap_ranker(model)
        stock = StockGRU(model)
        models["stock GRU"] = stock, systems.wrap_pair_function(stock.score_pairs)
        # The first round traces the graphs, and isn't counted.
        rounds = [[measure_seconds(*m) for m in models.values()] for _ in range(1 + ROUND_COUNT)]
        pair_counts = [count_pairs(train), len(calls) * workloads.BULK_PAIR_COUNT]
        speeds = pair_counts / np.median(rounds[1:], axis=0)
        size = f"{recipe}: {model.word_vectors.dim}-d, {model.config.units} units"
        for name, row in zip(models, speeds, strict=True):
            ratios = zip(row, row / speeds[-1], strict=True)
            rows.append([size, name, *(f"{speed:,.0f} ({ratio:.1f}x)" for speed, ratio in ratios)])
    common.print_machine()
    common.print_table(["Recipe", "Model", "Training, pairs/s", "Bulk scoring, pairs/s"], rows)


if __name__ == "__main__":
    main()
