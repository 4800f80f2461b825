//! An object that the dynamic loader has mapped, as its ELF headers describe it. Nothing here
//! changes one.

use crate::sys::address_space::page_bytes;
use object::NativeEndian;
use object::elf::{self, DynamicTag, ProgramFlags, ProgramType, RelocationType};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::slice;

const ENDIAN: NativeEndian = NativeEndian {};

type Dynamic = elf::Dyn64<NativeEndian>;
type ProgramHeader = elf::ProgramHeader64<NativeEndian>;
type Relocation = elf::Rela64<NativeEndian>;
type Symbol = elf::Sym64<NativeEndian>;

/// The relocations that store a symbol's address in a variable, and in the GOT.
#[cfg(target_arch = "x86_64")]
const IN_VARIABLE: RelocationType = elf::R_X86_64_64;
#[cfg(target_arch = "x86_64")]
const IN_GOT: [RelocationType; 2] = [elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT];
#[cfg(target_arch = "aarch64")]
const IN_VARIABLE: RelocationType = elf::R_AARCH64_ABS64;
#[cfg(target_arch = "aarch64")]
const IN_GOT: [RelocationType; 2] = [elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_JUMP_SLOT];

/// The object stays mapped for `'a`.
#[derive(Clone)]
pub struct Image<'a> {
    /// Empty for the program itself.
    pub name: &'a CStr,
    pub span: Range<usize>,
    /// What is added to the addresses in its file.
    pub base: usize,
    headers: &'a [ProgramHeader],
    dynamic: &'a [Dynamic],
}

/// A place where the loader stores the address of a symbol for an object.
pub struct Import<'a> {
    pub name: &'a CStr,
    slot: usize,
    /// The slot is one of the object's variables, and not in its GOT.
    pub is_variable: bool,
    /// The object has a symbol of this name too, which the loader may have passed over.
    pub is_own: bool,
}

impl Import<'_> {
    pub fn slot(&self) -> usize {
        self.slot
    }

    /// What the slot holds. If the loader is yet to bind it, that lies in the object itself.
    pub fn address(&self) -> usize {
        // SAFETY: the slot lies in an object that is mapped for as long as the name.
        unsafe { (self.slot as *const usize).read_unaligned() }
    }
}

/// A symbol that an object exports.
pub struct Definition<'a> {
    pub name: &'a CStr,
    pub address: usize,
    /// Where the symbol table holds that address, less the object's base.
    pub place: usize,
}

#[derive(Clone, Copy)]
struct Tables {
    symbols: *const Symbol,
    strings: *const c_char,
}

impl Tables {
    /// # Safety
    /// The table has this index, and its object stays mapped for `'a`.
    unsafe fn symbol<'a>(self, index: usize) -> (&'a CStr, &'a Symbol) {
        // SAFETY: the caller vouches for the symbol, whose name lies in the string table.
        unsafe {
            let symbol = &*self.symbols.add(index);
            let name = self.strings.add(symbol.st_name.get(ENDIAN) as usize);
            (CStr::from_ptr(name), symbol)
        }
    }
}

fn is_defined(symbol: &Symbol) -> bool {
    symbol.st_shndx.get(ENDIAN) != elf::SHN_UNDEF
}

/// Calls `visit` with the loader's list of objects locked.
fn iterate(mut visit: impl FnMut(&libc::dl_phdr_info)) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info);

    unsafe extern "C" fn callback(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the closure below, and the loader gives a valid description.
        unsafe { (*visit.cast::<Visit>())(&*info) };
        0
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: `callback` gets the pointer it expects and keeps nothing.
    unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut visit).cast()) };
}

/// How many objects the loader has added so far. Unlike a visit, this is quick with any number.
pub fn load_count() -> u64 {
    unsafe extern "C" fn read_first(
        info: *mut libc::dl_phdr_info,
        _: usize,
        count: *mut c_void,
    ) -> c_int {
        // SAFETY: `count` is the variable below, and the loader gives a valid description.
        unsafe { *count.cast::<u64>() = (*info).dlpi_adds };
        1
    }
    let mut count = 0u64;
    // SAFETY: `read_first` gets the pointer it expects and keeps nothing.
    unsafe { libc::dl_iterate_phdr(Some(read_first), (&raw mut count).cast()) };
    count
}

impl<'a> Image<'a> {
    /// Visits them in the order in which they were loaded, on one thread at a time. `visit` must
    /// not call the loader, which can deadlock.
    pub fn for_each(mut visit: impl FnMut(&Image)) {
        // SAFETY: the loader keeps the object mapped during the visit.
        iterate(|info| visit(&unsafe { Image::of(info) }));
    }

    /// Visits the one that holds `address`, under the same rule.
    pub fn containing(address: usize, mut visit: impl FnMut(&Image)) {
        Self::for_each(|image| {
            if image.span.contains(&address) {
                visit(image);
            }
        });
    }

    /// The one that holds `address`.
    ///
    /// # Safety
    /// It stays loaded for `'a`.
    pub unsafe fn at(address: usize) -> Option<Self> {
        let mut found = None;
        iterate(|info| {
            // SAFETY: only the one for which the caller vouches outlasts the visit.
            let image = unsafe { Self::of(info) };
            if image.span.contains(&address) {
                found = Some(image);
            }
        });
        found
    }

    /// The library or the program that this code is a part of.
    pub fn ours() -> Option<Self> {
        // SAFETY: it is loaded while its code runs.
        unsafe { Self::at(Self::ours as *const () as usize) }
    }

    /// # Safety
    /// `info` describes an object that stays mapped for `'a`.
    unsafe fn of(info: &libc::dl_phdr_info) -> Self {
        let mut image = Self {
            // SAFETY: the loader gives a C string.
            name: unsafe { CStr::from_ptr(info.dlpi_name) },
            span: 0..0,
            base: info.dlpi_addr as usize,
            // SAFETY: it gives that many headers.
            headers: unsafe {
                slice::from_raw_parts(info.dlpi_phdr.cast(), info.dlpi_phnum.into())
            },
            dynamic: &[],
        };
        let start = image
            .segments(elf::PT_LOAD)
            .map(|segment| segment.start)
            .min();
        let end = image
            .segments(elf::PT_LOAD)
            .map(|segment| segment.end)
            .max();
        image.span = start.unwrap_or(0)..end.unwrap_or(0);
        if let Some(segment) = image.segments(elf::PT_DYNAMIC).next() {
            let count = segment.len() / size_of::<Dynamic>();
            // SAFETY: the dynamic segment is an array of such entries.
            image.dynamic =
                unsafe { slice::from_raw_parts(segment.start as *const Dynamic, count) };
        }
        image
    }

    fn segments(&self, kind: ProgramType) -> impl Iterator<Item = Range<usize>> + use<'a> {
        self.segments_with(kind, ProgramFlags(0))
    }

    fn segments_with(
        &self,
        kind: ProgramType,
        flags: ProgramFlags,
    ) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let base = self.base;
        let is_wanted = move |header: &&ProgramHeader| {
            header.p_type.get(ENDIAN) == kind && header.p_flags.get(ENDIAN).0 & flags.0 == flags.0
        };
        self.headers.iter().filter(is_wanted).map(move |header| {
            let start = base.wrapping_add(header.p_vaddr.get(ENDIAN) as usize);
            start..start + header.p_memsz.get(ENDIAN) as usize
        })
    }

    pub fn writable_segments(&self) -> impl Iterator<Item = Range<usize>> {
        self.segments_with(elf::PT_LOAD, elf::PF_W)
    }

    pub fn executable_segments(&self) -> impl Iterator<Item = Range<usize>> {
        self.segments_with(elf::PT_LOAD, elf::PF_X)
    }

    /// The pages of a writable segment that the loader protects once it has relocated them.
    pub fn relro_pages(&self) -> Range<usize> {
        let relro = self.segments(elf::PT_GNU_RELRO).next().unwrap_or_default();
        let page = page_bytes();
        // The loader rounds both ends down.
        relro.start / page * page..relro.end / page * page
    }

    fn values(&self, tag: DynamicTag) -> impl Iterator<Item = usize> {
        self.dynamic
            .iter()
            .take_while(|entry| entry.d_tag.get(ENDIAN) != elf::DT_NULL)
            .filter(move |entry| entry.d_tag.get(ENDIAN) == tag)
            .map(|entry| entry.d_val.get(ENDIAN) as usize)
    }

    /// glibc adds the base to these itself, unless the segment is read-only.
    fn table(&self, tag: DynamicTag) -> Option<usize> {
        let value = self.values(tag).next()?;
        if self.span.contains(&value) {
            return Some(value);
        }
        Some(self.base.wrapping_add(value))
    }

    fn tables(&self) -> Option<Tables> {
        Some(Tables {
            symbols: self.table(elf::DT_SYMTAB)? as *const Symbol,
            strings: self.table(elf::DT_STRTAB)? as *const c_char,
        })
    }

    fn names(&self, tag: DynamicTag) -> impl Iterator<Item = &CStr> {
        self.values(tag).filter_map(|offset| {
            let strings = self.table(elf::DT_STRTAB)?;
            // SAFETY: under such a tag, each value is the offset of a C string in that table.
            Some(unsafe { CStr::from_ptr((strings + offset) as *const c_char) })
        })
    }

    pub fn soname(&self) -> Option<&CStr> {
        self.names(elf::DT_SONAME).next()
    }

    /// The names of the libraries that it depends on.
    pub fn needed(&self) -> impl Iterator<Item = &CStr> {
        self.names(elf::DT_NEEDED)
    }

    /// The length of the symbol table, which only a hash table tells.
    fn symbol_count(&self) -> Option<usize> {
        if let Some(table) = self.table(elf::DT_HASH) {
            // SAFETY: the table starts with this header.
            let header = unsafe { &*(table as *const elf::HashHeader<NativeEndian>) };
            return Some(header.chain_count.get(ENDIAN) as usize);
        }
        let table = self.table(elf::DT_GNU_HASH)? as *const elf::GnuHashHeader<NativeEndian>;
        // SAFETY: the header is followed by the Bloom filter's words, by the buckets, and by a hash
        // for each symbol from the base on. The last hash of each chain is odd.
        unsafe {
            let header = &*table;
            let first = header.symbol_base.get(ENDIAN) as usize;
            let bloom = table.add(1).cast::<u64>();
            let buckets = bloom
                .add(header.bloom_count.get(ENDIAN) as usize)
                .cast::<u32>();
            let buckets = slice::from_raw_parts(buckets, header.bucket_count.get(ENDIAN) as usize);
            let hashes = buckets.as_ptr_range().end;
            let mut last = *buckets.iter().max()? as usize;
            if last < first {
                return None;
            }
            while hashes.add(last - first).read() & 1 == 0 {
                last += 1;
            }
            Some(last + 1)
        }
    }

    pub fn definitions(&self) -> impl Iterator<Item = Definition<'a>> {
        let tables = self.tables();
        (0..self.symbol_count().unwrap_or(0)).filter_map(move |index| {
            // SAFETY: the index is below the table's length.
            let (name, symbol) = unsafe { tables?.symbol(index) };
            is_defined(symbol).then(|| Definition {
                name,
                address: self.base.wrapping_add(symbol.st_value.get(ENDIAN) as usize),
                place: (&raw const symbol.st_value).addr(),
            })
        })
    }

    fn relocations(&self, table: DynamicTag, size: DynamicTag) -> &'a [Relocation] {
        let Some((start, bytes)) = self.table(table).zip(self.values(size).next()) else {
            return &[];
        };
        // SAFETY: on x86-64 and aarch64, both tables of relocations have addends.
        unsafe {
            slice::from_raw_parts(start as *const Relocation, bytes / size_of::<Relocation>())
        }
    }

    /// Its references to symbols, its own included. This reads every relocation, which can take
    /// milliseconds.
    pub fn references(&self) -> impl Iterator<Item = Import<'a>> {
        let tables = self.tables();
        let for_calls = self.relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ);
        let others = self.relocations(elf::DT_RELA, elf::DT_RELASZ);
        for_calls
            .iter()
            .chain(others)
            .filter_map(move |relocation| {
                let kind = relocation.r_type(ENDIAN, false);
                let is_variable = kind == IN_VARIABLE;
                if !(is_variable || IN_GOT.contains(&kind)) || relocation.r_addend.get(ENDIAN) != 0
                {
                    return None;
                }
                // SAFETY: a relocation's symbol is an index into the symbol table.
                let (name, symbol) =
                    unsafe { tables?.symbol(relocation.r_sym(ENDIAN, false) as usize) };
                Some(Import {
                    name,
                    slot: self
                        .base
                        .wrapping_add(relocation.r_offset.get(ENDIAN) as usize),
                    is_variable,
                    is_own: is_defined(symbol),
                })
            })
    }

    /// Those to symbols that it does not have itself.
    pub fn imports(&self) -> impl Iterator<Item = Import<'a>> {
        self.references().filter(|import| !import.is_own)
    }
}
