# Telegraf with the command. In a folder that has the Linux binary:
#
#   docker build -t trailcount -f kubernetes/Dockerfile .
FROM telegraf:1.37
COPY trailcount /usr/bin/trailcount
