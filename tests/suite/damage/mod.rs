//! Files that are removed, cut or flipped. Each trial must give the whole data, or an error.

mod archives;
mod job_stores;
mod shards;

use crate::support::{Scratch, contents};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use std::{fs, path::Path};

/// Makes `to` a copy of `from`, whatever it was.
pub(crate) fn copy_folder(from: &Path, to: &Path) {
    if to.exists() {
        fs::remove_dir_all(to).unwrap();
    }
    for (path, content) in contents(from) {
        let copy = to.join(path.strip_prefix(from).unwrap());
        if path.is_dir() {
            fs::create_dir_all(copy).unwrap();
        } else {
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::write(copy, content).unwrap();
        }
    }
}

/// Harms each file of a folder in each way, and runs `trial` with a description of the harm.
fn campaign(scratch: &Scratch, folder: &str, seed: u64, mut trial: impl FnMut(&str)) {
    let folder = scratch.path(folder);
    let sound = scratch.path("sound");
    copy_folder(&folder, &sound);
    let mut rng = Rng::seed_from_u64(seed);
    for (path, content) in contents(&sound).into_iter().filter(|(path, _)| path.is_file()) {
        let name = path.strip_prefix(&sound).unwrap();
        let mut harms = vec![("removed".to_owned(), None)];
        if !content.is_empty() {
            for length in [content.len() - 1, rng.random_range(0..content.len())] {
                harms.push((format!("cut to {length}"), Some(content[..length].to_vec())));
            }
            for _ in 0..2 {
                let place = rng.random_range(0..content.len());
                let mut flipped = content.clone();
                flipped[place] ^= 1 << rng.random_range(0..8);
                harms.push((format!("flipped at {place}"), Some(flipped)));
            }
        }
        for (harm, harmed) in harms {
            copy_folder(&sound, &folder);
            match harmed {
                Some(harmed) => fs::write(folder.join(name), harmed).unwrap(),
                None => fs::remove_file(folder.join(name)).unwrap(),
            }
            let harm = format!("{} {harm}", name.display());
            println!("{harm}");
            trial(&harm);
        }
    }
}
