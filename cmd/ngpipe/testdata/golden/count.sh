#!/bin/sh
echo "{\"seed\": $NGPIPE_SEED}" >out/metrics.json
cp inputs/js/train.csv inputs/model/model.json out
