//! Finds the files that hold a module's debug information, where GDB looks for them.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ReadCache};

pub(super) const DEBUG_ROOT: &str = "/usr/lib/debug";

pub(super) type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

/// A file of which only the parts that are asked for are read.
pub(super) struct Binary {
    pub path: PathBuf,
    cache: ReadCache<File>,
}

impl Binary {
    pub fn open(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok().filter(|path| path.is_file())?;
        Some(Self { cache: ReadCache::new(File::open(&path).ok()?), path })
    }

    pub fn elf(&self) -> Option<Elf<'_>> {
        Elf::parse(&self.cache).ok()
    }

    /// The file into which its debug information was moved.
    pub fn debug_file(&self, root: &Path) -> Option<Self> {
        let elf = self.elf().filter(|elf| elf.section_by_name(".debug_info").is_none())?;
        let by_id = elf.build_id().ok().flatten().and_then(|id| Self::with_id(&path_of_id(root, id)?, id));
        by_id.or_else(|| {
            let (name, checksum) = elf.gnu_debuglink().ok()??;
            let folder = self.path.parent()?;
            let folders = [folder.into(), folder.join(".debug"), root.join(folder.strip_prefix("/").ok()?)];
            let mut found = folders.iter().filter_map(|folder| Self::open(&folder.join(as_path(name))));
            found.find(|file| file.path != self.path && file.checksum().ok() == Some(checksum))
        })
    }

    /// The file into which `dwz` moved what several debug files had in common.
    pub fn supplement(&self, root: &Path) -> Option<Self> {
        let (elf, folder) = (self.elf()?, self.path.parent()?);
        if let Ok(Some((name, id))) = elf.gnu_debugaltlink() {
            let named = Self::with_id(&folder.join(as_path(name)), id);
            return named.or_else(|| Self::with_id(&path_of_id(root, id)?, id));
        }
        let (name, checksum) = supplement_link(&elf)?;
        let file = Self::open(&folder.join(as_path(&name)))?;
        (supplement_link(&file.elf()?)?.1 == checksum).then_some(file)
    }

    /// The package into which `dwp` gathered its split debug information.
    pub fn package(&self) -> Option<Self> {
        Self::open(&self.path.with_added_extension("dwp"))
    }

    /// Fedora and its kin keep the local symbols of a stripped file within it, as a compressed file.
    pub fn embedded_symbols(&self) -> Option<Vec<u8>> {
        const LARGEST: u64 = 1 << 28;
        let (elf, mut bytes) = (self.elf()?, Vec::new());
        let packed = elf.section_by_name(".gnu_debugdata")?.data().ok()?;
        liblzma::read::XzDecoder::new(packed).take(LARGEST).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    fn with_id(path: &Path, id: &[u8]) -> Option<Self> {
        Self::open(path).filter(|file| file.elf().is_some_and(|elf| elf.build_id() == Ok(Some(id))))
    }

    fn checksum(&self) -> io::Result<u32> {
        let mut reader = flate2::CrcReader::new(BufReader::with_capacity(1 << 20, File::open(&self.path)?));
        io::copy(&mut reader, &mut io::sink())?;
        Ok(reader.crc().sum())
    }
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn path_of_id(root: &Path, id: &[u8]) -> Option<PathBuf> {
    let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = hex.split_at_checked(2)?;
    Some(root.join(format!(".build-id/{folder}/{name}.debug")))
}

/// The name and the checksum in DWARF 5's form of the link. A version and a flag come before them.
fn supplement_link(elf: &Elf) -> Option<(Vec<u8>, Vec<u8>)> {
    let link = elf.section_by_name(".debug_sup")?.uncompressed_data().ok()?;
    let mut parts = link.get(3..)?.splitn(2, |&byte| byte == 0);
    Some((parts.next()?.to_vec(), parts.next()?.to_vec()))
}
