-- What `trailcount report` gives, for DuckDB. access.log has combined lines that end in rt=SECONDS.
create temp table requests as
select column00 as client,
       strptime(column03, '[%d/%b/%Y:%H:%M:%S') as stamp,
       split_part(split_part(column05, ' ', 2), '?', 1) as path,
       column06::int as status,
       column07::bigint as size,
       substr(column10, 4)::double as seconds
from read_csv('access.log', delim=' ', header=false, quote='"', all_varchar=true);

select count(*) as requests, sum(size) as bytes, approx_quantile(seconds, [.5, .99]), approx_count_distinct(client)
from requests;
select status // 100, count(*) from requests group by 1;
select date_trunc('minute', stamp), count(*) as n from requests group by 1 order by n desc limit 1;
select regexp_replace(path, '/[0-9]+', '/id', 'g'), count(*) as n from requests group by 1 order by n desc limit 10;
select path, count(*) as n from requests group by 1 order by n desc limit 10;
select client, count(*) as n from requests group by 1 order by n desc limit 10;
