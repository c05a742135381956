#!/bin/sh
join --group={{drover.group}} --labels={{drover.labels}} --taints={{drover.taints}} # é
