-- How much ether do contracts pay out in internal calls, which no receipt shows?
select from_address, count(*) as payments, sum(value) as wei
from 'tables/calls.parquet'
where depth > 0 and value > 0 and not is_undone
group by from_address
order by wei desc
limit 5;
