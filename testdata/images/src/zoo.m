// Classes and static objects of each kind that `isa scan` lists. Needs no SDK.
#define ROOT __attribute__((objc_root_class))
#define NAMED(name) __attribute__((objc_runtime_name(name)))
#define IN(name) __attribute__((used, section("__DATA," name)))

ROOT @interface NSObject { Class isa; } @end
@interface NSString : NSObject @end
@interface NSConstantString : NSString @end

ROOT @interface Root { Class isa; } @end
@implementation Root @end
@interface Sapling : Root { int rings; } @end
@implementation Sapling + (void)load {} @end
@interface Tree : Sapling @end
@implementation Tree @end

@interface Animal : NSObject { long age; id name; } @end
@implementation Animal - (id)sound { return @"hello"; } @end
@interface Dog : Animal { char tricks; } @end
@implementation Dog - (id)sound { return @"wüff"; } @end

NAMED("_TtCC3Zoo5Aisle4Sign") @interface Sign : NSObject @end
@implementation Sign @end

int (^block)(void) = ^{ return 7; };

// Apple's clang makes these from literals.
extern char integer __asm("_OBJC_CLASS_$_NSConstantIntegerNumber");
extern char real __asm("_OBJC_CLASS_$_NSConstantDoubleNumber");
extern char array __asm("_OBJC_CLASS_$_NSConstantArray");
extern char dictionary __asm("_OBJC_CLASS_$_NSConstantDictionary");
IN("__objc_intobj") static struct { void *isa; char *type; long long value; } minus = {&integer, "q", -42};
IN("__objc_doubleobj") static struct { void *isa; double value; } half = {&real, 0.5};
static void *elements[] = {&minus, &half};
IN("__objc_arrayobj") static struct { void *isa; long count; void **objects; } list = {&array, 2, elements};
IN("__objc_dictobj") static struct { void *isa; long options, count; void **keys, **values; } map = {&dictionary, 1, 1, elements, elements + 1};

int main(void) { return block(); }
