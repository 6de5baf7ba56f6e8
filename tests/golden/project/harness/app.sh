# Right 3 times in 10, or 8 once a prompt handles the task's kind. The luck follows from the seed.
command -v outage >/dev/null && outage && exit 75
read -r kind number
luck=$(echo "$SGPO_SEED $number" | cat - prompts/* | cksum)
chance=3
grep -qx "handle $kind" prompts/* && chance=8
[ $((${luck% *} % 10)) -lt $chance ] && echo yes || echo no
