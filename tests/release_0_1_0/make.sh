#!/bin/sh
# Makes the files of this folder. Run it here, with release 0.1.0 on PYTHONPATH. The posts are model-written.
set -eu
out=$PWD
MODERATOR_HOME=$(mktemp -d)
export MODERATOR_HOME
cd "$MODERATOR_HOME"
m() { "${PYTHON:-python}" -m moderator "$@"; }
printf '%s\n' id,text,label 1,駅前の桜が咲き始めた,harmless 2,二度と書き込むなクズ,harmful 3,その言い方はどうかな, 4,消してほしい投稿,harmless > posts.csv
m import posts.csv --site board --db store.sqlite
m label 3 harmful --by tanaka --db store.sqlite
m label --undo --by tanaka --db store.sqlite
m label 3 unsure --by suzuki --db store.sqlite
printf '%s\n' id,text 1,駅前の桜が満開になった > posts.csv
m import posts.csv --site board --db store.sqlite
m forget 4 --db store.sqlite
m score --stored --db store.sqlite
m export -o "$out/export.jsonl" --db store.sqlite
gzip -n < store.sqlite > "$out/store.sqlite.gz"
