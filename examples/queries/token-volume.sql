-- How much of each ERC-20 token is moved? The topic is that of Transfer(address,address,uint256).
select address as token, count(*) as transfers, sum(value) as volume
from 'tables/logs.parquet'
where topic0 = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef' and topic3 is null
group by token
order by transfers desc
limit 5;
