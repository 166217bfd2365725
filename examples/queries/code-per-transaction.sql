-- How many 31-byte chunks of code would the witness of a transaction hold?
select median(chunks) as median, quantile_disc(chunks, 0.99) as p99, max(chunks) as most
from (
    select count(*) as chunks
    from 'tables/code_chunks.parquet'
    group by block_number, transaction_index
);
