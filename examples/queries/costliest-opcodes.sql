-- Which opcodes use the most gas?
select opcode, sum(count) as executed, sum(gas) as gas
from 'tables/opcodes.parquet'
group by opcode
order by gas desc
limit 5;
