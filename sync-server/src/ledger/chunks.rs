//! Packed chunks, encrypted to the root key.

use deadpool_postgres::GenericClient;
use recant_shared::chunk::Chunk;
use recant_shared::id::{Digest, OrgId};
use recant_shared::problem::Code;
use tokio::task::block_in_place;

use super::Ledger;
use crate::error::{Error, Result};

impl Ledger {
    pub async fn put_chunks(
        &self,
        client: &impl GenericClient,
        org: OrgId,
        chunks: &[(Digest, Vec<u8>)],
    ) -> Result<()> {
        if chunks.is_empty() {
            return Ok(());
        }
        let digests: Vec<String> = chunks.iter().map(|(digest, _)| digest.to_string()).collect();
        let sealed =
            chunks.iter().map(|(_, packed)| self.store.key.seal(packed)).collect::<Result<Vec<_>>>()?;
        let insert =
            "INSERT INTO chunk SELECT $1, * FROM unnest($2::text[], $3::bytea[]) ON CONFLICT DO NOTHING";
        client.execute(&client.prepare_cached(insert).await?, &[&org.to_string(), &digests, &sealed]).await?;
        Ok(())
    }

    pub async fn has_chunk(client: &impl GenericClient, org: OrgId, digest: Digest) -> Result<bool> {
        let select = "SELECT FROM chunk WHERE org = $1 AND digest = $2";
        Ok(client.query_opt(select, &[&org.to_string(), &digest.to_string()]).await?.is_some())
    }

    pub async fn put_chunk(
        &self,
        client: &impl GenericClient,
        org: OrgId,
        chunk: &impl Chunk,
    ) -> Result<Digest> {
        let packed = block_in_place(|| chunk.pack())?;
        let digest = Digest::of(&packed);
        self.put_chunks(client, org, &[(digest, packed)]).await?;
        Ok(digest)
    }

    pub async fn open_chunk<T: Chunk>(
        &self,
        client: &impl GenericClient,
        org: OrgId,
        digest: Digest,
    ) -> Result<T> {
        let packed = self.chunk(client, org, digest).await?;
        Ok(block_in_place(|| T::unpack(digest, &packed))?)
    }

    pub async fn chunk(&self, client: &impl GenericClient, org: OrgId, digest: Digest) -> Result<Vec<u8>> {
        let select =
            client.prepare_cached("SELECT sealed_bytes FROM chunk WHERE org = $1 AND digest = $2").await?;
        let row = client.query_opt(&select, &[&org.to_string(), &digest.to_string()]).await?;
        let missing =
            || Error::new(Code::Expired, format!("The server does not hold chunk {}.", digest.short()));
        self.store.key.open(row.ok_or_else(missing)?.try_get(0)?)
    }
}
